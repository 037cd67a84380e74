/* --for of report and export: installs a live profile that samples a cgroup, and waits. */
#pragma once

#include "cli/common/invocation.h"
#include "cli/common/live-profile.h"

/* Refuses options that do not go with --for. Returns the exit status. */
int timed_sampling_check(const struct invocation *invocation);

/*
 * kinds has a bit for each enum sample_kind. Returns the exit status once the time is up or a
 * signal has come, and sets the invocation's window to the time since the start. The caller keeps
 * the profile until it has fetched the samples.
 */
int timed_sampling_run(struct live_profile *profile, struct invocation *invocation,
                       const char *cgroup, uint32_t kinds);
