/* Owns every series: the live ones, found by cgroup, and for a while those of removed cgroups. */
#pragma once

#include "daemon/count/series.h"
#include "lib/base/id-map.h"

enum {
	REGISTRY_GONE_MAX = 4096
};

TAILQ_HEAD(series_list, series);

struct registry {
	struct series_list live;
	/* Oldest first, with the series of one cgroup side by side. */
	struct series_list gone;
	/* The first live series of each cgroup. */
	struct id_map by_cgroup;
	/* The devices' series, linked as a cgroup's are. */
	struct series *devices;
	size_t n_gone_cgroups;
	/* Who has the places under MaxCGroups=, and under REGISTRY_GONE_MAX. */
	struct fair_share live_share;
	struct fair_share gone_share;
	uint64_t last_serial;
	/* The live series are in the order of a selection. */
	bool sorted;
	/* A series has come or gone since this was last cleared. */
	bool changed;
};

void registry_init(struct registry *registry);
void registry_deinit(struct registry *registry);

/* Live or gone. On failure the caller still owns the series. */
int registry_add(struct registry *registry, struct series *series);

/* Moves a live series to the gone ones, with its final totals. */
void registry_end(struct registry *registry, struct series *series, const struct cpus *cpus);

/* The final totals of a device that has gone, or NULL. */
struct series *registry_find_gone_device(const struct registry *registry, const char *key);

void registry_drop(struct registry *registry, struct series *series);

/* Drops every live series of a cgroup. */
void registry_drop_cgroup(struct registry *registry, uint64_t cgroup_id);

void registry_expire(struct registry *registry, uint64_t keep_ns);

/* It holds until the event loop next runs. */
struct selection {
	/* By path, then cgroup ID, then profile. */
	struct series **series;
	size_t count;
};

/*
 * Either filter may be NULL. The first is also a glob over the names of devices, and of the
 * adapters that they are ports of, unless it starts with a slash or a wildcard.
 */
bool registry_may_select_devices(const struct pattern *cgroup);
bool registry_selects_device(const struct profile *part, const struct pattern *cgroup,
                             const char *profile);
int registry_select(struct registry *registry, const struct pattern *cgroup, const char *profile,
                    struct selection *ret);
void selection_deinit(struct selection *selection);
