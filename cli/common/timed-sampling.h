/* --for: samples a cgroup for a while, with a profile that lasts until the caller is done. */
#pragma once

#include "cli/common/live-profile.h"
#include "cli/common/verb.h"

/* Returns the exit status, having said if --for does not go with the other options. */
int timed_sampling_check(const struct invocation *invocation);

/*
 * kinds has a bit for each enum sample_kind. Returns the exit status once the time is up, or a
 * signal has come. invocation's since_ns then reaches back to the start.
 */
int timed_sampling_run(struct live_profile *profile, struct invocation *invocation,
                       const char *cgroup, uint32_t kinds);
