/* The part of counting that keeps one live series for each profile and place that match. */
#pragma once

#include "daemon/count/counting.h"

/* For struct backend_host. userdata is the struct counting. */
uint32_t matching_interest(void *userdata, const struct backend *backend, const char *path);
void matching_present(void *userdata, struct backend *backend, const struct cgroup_name *cgroup);
void matching_absent(void *userdata, struct backend *backend, uint64_t cgroup_id);

/* Both begin the series that are missing. */
void matching_survey(struct counting *counting);
void matching_survey_devices(struct counting *counting);

void matching_drop_unmatched(struct counting *counting, const struct series_list *list);

/* Gives that back end the series that the plan has for it, and that the other one holds. */
void matching_move_series(struct counting *counting, struct backend *to);

/* Whether MaxCGroups= has left some cgroup out. */
bool matching_is_over_limit(const struct counting *counting);

/* Logs why its events do not open, once for each profile, event and cause. */
void matching_log_faults(struct counting *counting, struct plan_entry *planned,
                         struct series *series);
