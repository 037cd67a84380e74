/*
 * Computes an event's count for the time around context switches that the kernel hid from BPF, and
 * its uncertainty, from the task statistics that the hook has put in an entry's tail.
 */
#pragma once

#include "daemon/count/bpf/columns.h"

struct task_credit {
	uint64_t count;
	/* Run time that the entry's own words do not cover. */
	uint64_t run_ns;
	struct uncertainty uncertainty;
};

/*
 * tail is the growth of an entry's tail. The host's root cgroup has been given what the counters
 * counted in that time, so it lacks only the switches.
 */
struct task_credit task_credit_of(const struct column_source *source, const uint64_t *tail,
                                  bool for_root);
