/*
 * Owns every series: the live ones, indexed by cgroup, and for a while the "gone" ones, which hold
 * the final totals of removed cgroups and devices.
 */
#pragma once

#include "daemon/count/series.h"
#include "daemon/names/name-table.h"
#include "lib/base/id-map.h"

enum {
	REGISTRY_GONE_MAX = 4096
};

TAILQ_HEAD(series_list, series);

/* The series that a query has picked. The pointers are valid until the event loop next runs. */
struct selection {
	/* Sorted by path, then cgroup ID, then profile. */
	struct series **series;
	size_t count;
};

struct registry {
	/* Gives each series its names. Counting owns it. */
	struct name_table *names;
	struct series_list live;
	/* Oldest first. The series of one cgroup are adjacent. */
	struct series_list gone;
	/* The first live series of each cgroup. */
	struct id_map by_cgroup;
	/* The first of all the devices' live series. The others follow through next_in_cgroup. */
	struct series *devices;
	size_t n_gone_cgroups;
	/* Which cgroups have the slots under MaxCGroups=, and under REGISTRY_GONE_MAX. */
	struct fair_share live_share;
	struct fair_share gone_share;
	uint64_t last_serial;
	/* Every series, live or gone. It is empty from when one comes or goes until all are
	 * selected. */
	struct selection all;
	/* A series has come or gone since this was last cleared. */
	bool changed;
	/* Is told of each series that registry_drop() is about to free. May be NULL. */
	void (*before_drop)(void *userdata, const struct series *series);
	void *userdata;
};

void registry_init(struct registry *registry);
void registry_deinit(struct registry *registry);

/* Adds a live or a gone series. On failure the caller still owns it. */
int registry_add(struct registry *registry, struct series *series);

void registry_set_awaits_name(struct registry *registry, struct series *series, bool awaits_name);

/* Moves a live series to the gone ones, with its final totals. */
void registry_end(struct registry *registry, struct series *series);

/* The final totals of a device that has gone, or NULL. */
struct series *registry_find_gone(const struct registry *registry, const struct profile *profile);

/* Whether the profile has a live series for that cgroup ID, which may be SERIES_DEVICE_ID. */
bool registry_has(const struct registry *registry, uint64_t id, const struct profile *profile);

/* Frees a live or a gone series, without keeping its final totals. */
void registry_drop(struct registry *registry, struct series *series);

/* Drops every live series of a cgroup. */
void registry_drop_cgroup(struct registry *registry, uint64_t cgroup_id);

/* Frees the gone series that are older than keep_ns, or beyond REGISTRY_GONE_MAX. */
void registry_expire(struct registry *registry, uint64_t keep_ns);

/*
 * Either filter may be NULL. Unless the cgroup filter starts with a slash or a wildcard, it is also
 * matched as a glob against the names of devices, and of the adapters that RDMA ports belong to.
 */
bool registry_may_select_devices(const struct pattern *cgroup);
bool registry_selects_device(const struct profile *device_profile, const struct pattern *cgroup,
                             const char *profile);
int registry_select(struct registry *registry, const struct pattern *cgroup, const char *profile,
                    struct selection *ret);
int selection_add(struct selection *selection, struct series *series);
void selection_deinit(struct selection *selection);

/* For a loop that is at index: has the processor fetch what the next few series will need. */
static inline __attribute__((always_inline)) void
selection_prefetch(const struct selection *selection, size_t index)
{
	if (index + 16 >= selection->count)
		return;

	const struct series *near = selection->series[index + 8];
	const struct meter *next = selection->series[index + 3]->meter;

	__builtin_prefetch(selection->series[index + 16]);
	__builtin_prefetch(&selection->series[index + 16]->floor);
	__builtin_prefetch(near->path);
	for (size_t i = 0; near->meter && i < near->backend->ops->meter_size; i += 64)
		__builtin_prefetch((const char *)near->meter + i);
	for (size_t i = 0; next && i < next->sums_size; i += 64)
		__builtin_prefetch(next->sums + i);
}
