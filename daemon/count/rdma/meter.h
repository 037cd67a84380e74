/* One profile on one RDMA port: a reader of the port's files, and a total for each counter. */
#pragma once

#include "daemon/count/backend.h"
#include "daemon/count/rdma/port-total.h"

struct rdma_meter {
	struct meter meter;
	struct profile *profile;
	struct port_reader *reader;
	/* The eventfd that the reader signals. The back end owns it. */
	int event_fd;
	/* One for each event. */
	struct port_total *totals;
	/* CLOCK_REALTIME. It stands for the start of every total, which only the device knows. */
	uint64_t since_ns;
	/*
	 * CLOCK_MONOTONIC: when the newest answered request was made. A counter not read since then
	 * is late.
	 */
	uint64_t due_ns;
	/* The port has 64-bit data and packet counters. */
	bool extended;
	bool lacks_thread;
	/* The port has been removed, so the totals stay as they were last read. */
	bool gone;
};

static inline struct rdma_meter *rdma_meter_of(const struct meter *meter)
{
	return (struct rdma_meter *)meter;
}

/* Starts to read the counters that have not been read since that CLOCK_MONOTONIC time. */
void rdma_meter_start_read(struct rdma_meter *meter, uint64_t since_ns);

/* Adds what the reader has read so far to the totals. */
void rdma_meter_collect(struct rdma_meter *meter);

/*
 * These are operations of struct backend_ops. The first also works on a meter that has no profile
 * yet.
 */
int rdma_meter_set_profile(struct meter *base, struct profile *profile);
void rdma_meter_deinit(struct meter *base);
int rdma_meter_resume(struct meter *base, const struct resume_point *from);
void rdma_meter_totals(const struct meter *base, bool per_cpu, struct totals *ret);
