/* The total of one RDMA counter, which starts at the device's own count and never falls. */
#pragma once

#include "daemon/count/rdma/port-reader.h"
#include "lib/count/raw-count.h"
#include "lib/device/rdma-counter.h"

struct port_total {
	struct rdma_counter counter;
	/* The last sample that was added, even if it had no number. */
	struct port_sample last;
	/* CLOCK_MONOTONIC: when the last number was read. 0 until there is one. */
	uint64_t read_ns;
	uint64_t raw;
	uint64_t value;
	/* The time between the reads on either side of each reset. */
	uint64_t missed_ns;
	/* The 64-bit file has answered, so the 32-bit one must no longer be used in its place. */
	bool wide;
};

void port_total_add(struct port_total *total, const struct port_sample *sample);

/* Continues from a raw count that was read at that time. */
void port_total_resume(struct port_total *total, const struct raw_count *raw, uint64_t read_ns);

/* Whether this counter shows that its port has the extended counters. */
bool port_total_proves_extended(const struct port_total *total);

/* Fills in all but since_ns. A sample from before due_ns gets a fault that says it is late. */
void port_total_to_raw_count(const struct port_total *total, bool extended, uint64_t due_ns,
                             struct raw_count *ret);
