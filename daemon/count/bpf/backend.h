/*
 * This directory implements the back end that users know as "shared": one set of perf events on
 * each CPU, and a BPF hook that attributes their counts to the cgroup that has been running.
 * Neither its descriptors nor its cost at a context switch grow with the number of cgroups.
 */
#pragma once

#include "daemon/count/backend.h"

extern const struct backend_ops shared_backend_ops;
