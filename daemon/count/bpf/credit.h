/* What an event is given for the time around switches that the kernel hid from BPF. */
#pragma once

#include "daemon/count/bpf/columns.h"

struct credit {
	uint64_t count;
	/* Run time that the entry's own words do not cover. */
	uint64_t run_ns;
	struct doubt doubt;
};

/*
 * tail is the growth of an entry's tail. The root of the host has had the counters' own gain, so it
 * lacks only the switches.
 */
struct credit credit_for(const struct source *source, const uint64_t *tail, bool for_root);
