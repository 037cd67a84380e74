/*
 * This directory implements the back end that users know as "shared": one set of perf events on
 * each CPU, and a BPF hook that attributes their counts to the cgroup that has been running.
 * Neither its descriptors nor its cost at a context switch grow with the number of cgroups.
 *
 * The hook (hook.h) adds the counts to a BPF map, in columns (columns.h). The daemon drains that
 * map (drain.h) into the meters (meter.h). The *.bpf.h files are the parts of hook.bpf.c.
 */
#pragma once

#include "daemon/count/backend.h"

extern const struct backend_ops shared_backend_ops;
