/*
 * Packs a profile's events into groups, so that the events of a metric are on the PMU at the same
 * times. An event that two groups need is counted in both and shown once: the second copy is
 * hidden, and serves only its own group's metrics.
 */
#pragma once

#include "lib/config/profile.h"
#include "lib/plan/planner.h"

/*
 * Only the first call for a profile changes it. If that call fails, the profile keeps the groups
 * that it had.
 */
int packer_arrange(const struct planner *planner, struct profile *profile);
