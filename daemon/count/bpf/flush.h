/*
 * Flushing has the hook attribute what a CPU has counted since it last did, which interrupts that
 * CPU. The hook attributes at every switch between cgroups, so only a CPU that is running one of
 * the wanted cgroups at this moment needs it. The hook's survey says which those are, and
 * interrupts none.
 *
 * An idle CPU is running the root cgroup, and is left alone even for that. Its idle time so far is
 * added to the root's clocks without asking it.
 */
#pragma once

#include "daemon/count/bpf/drain.h"

enum flush_mode {
	/* For a client, whose reading must be fresh. */
	FLUSH_FRESH,
	/* For a timer. It never interrupts a nohz_full CPU, nor an idle one. */
	FLUSH_QUIET,
};

/* Flushes for those meters or, if meters is NULL, for all. The caller must drain them next. */
void flush_for_meters(struct drain *drain, struct meter *const *meters, size_t count,
                      enum flush_mode mode);

/* Flushes the CPUs whose task has been moved to another cgroup, or whose cgroup has been removed.
 */
void flush_for_changes(struct drain *drain);

/* Flushes every CPU, for a change of the events. */
void flush_all(struct drain *drain);

/* The fault of a cgroup that was running on a CPU which the last flush left out, or NULL. */
const struct counter_fault *flush_fault_of(const struct drain *drain,
                                           const struct cgroup_node *node);
