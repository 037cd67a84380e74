/*
 * Joins profiles to cgroups: there is one live series for each pair that matches, and the series of
 * removed cgroups stay for a while.
 */
#pragma once

#include "config/settings.h"
#include "count/series.h"

enum {
	COUNTING_GONE_MAX = 4096
};

TAILQ_HEAD(series_list, series);

struct counted_profile {
	struct profile *profile;
	/* For each event, the cause that was last logged, so that it is not logged for each cgroup.
	 */
	const char **logged;
};

struct counting {
	struct hierarchy hierarchy;
	struct cpus cpus;
	struct budget budget;
	struct backend_host host;
	struct backend *backend;
	struct cgroup_tree *tree;
	struct event *timer;

	struct settings settings;
	struct counted_profile *profiles;
	size_t n_profiles;

	struct series_list live;
	/* Oldest first, with the series of one cgroup side by side. */
	struct series_list gone;
	uint64_t last_serial;
	size_t n_live_cgroups;
	size_t n_gone_cgroups;
	/* Some matching cgroup has no series, because of MaxCGroups= or for want of memory. */
	bool over_limit;
	bool short_of_memory;
};

int counting_new(struct event_base *base, const char *sysfs, struct counting **ret,
                 struct pmud_error *error);
void counting_free(struct counting *counting);

/* Changes what differs from the profiles that are in force, which are known by their names. */
int counting_apply(struct counting *counting, const struct settings *settings,
                   struct profile *const *profiles, size_t count, struct pmud_error *error);

/* Adds what is wrong with the host, or with pmud's means, as a whole. */
void counting_report(struct counting *counting, struct diagnostics *diagnostics);

/* It holds until the event loop next runs. */
struct selection {
	/* By path, then cgroup ID, then profile. */
	struct series **series;
	size_t count;
};

/* Catches up with cgroups and CPUs, and finds the series. Either filter may be NULL. */
int counting_select(struct counting *counting, const struct pattern *cgroup, const char *profile,
                    struct selection *ret);

/* Reads the counters of the selected series, so that series_totals() is as of now. */
int counting_refresh(struct counting *counting, const struct selection *selection);

void selection_deinit(struct selection *selection);
