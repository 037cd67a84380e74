/*
 * The part of counting that starts and ends series, so that each profile has one live series for
 * every cgroup and device that it matches, within MaxCGroups=.
 */
#pragma once

#include "daemon/count/counting.h"

/* These four are callbacks of struct backend_host. */
uint32_t matching_match_path(const struct backend *backend, const char *path);
void matching_cgroup_found(struct backend *backend, const struct cgroup_identity *cgroup);
void matching_cgroup_removed(struct backend *backend, uint64_t cgroup_id);
void matching_follow_devices(struct backend *backend);

/* Has the back end put its devices in the plan, and starts no series. True if the plan changed. */
bool matching_plan_devices(struct backend *backend, bool force);

/* Looks at every cgroup and device, and starts the series that are missing. */
void matching_scan(struct counting *counting);

/* Frees the series in the list that the plan no longer asks for. */
void matching_drop_unmatched(struct counting *counting, const struct series_list *list);

/* For when names of pods or containers have changed. See struct name_observer. */
void matching_follow_names(struct counting *counting, bool is_surprise);

/*
 * Moves to that back end the series that the plan assigns to it, if another back end now counts
 * them.
 */
void matching_move_series(struct counting *counting, struct backend *to);

/* Whether MaxCGroups= has left some cgroup out. */
bool matching_is_over_limit(const struct counting *counting);

/* Logs why the series' events do not open, once for each profile, event and cause. */
void matching_log_faults(struct counting *counting, struct plan_entry *entry,
                         struct series *series);
