/*
 * One profile on one process's children: a row of cells for each type of core, and their sum.
 *
 * The events follow the tasks from CPU to CPU, so there are no readings for a CPU. They cannot be
 * opened on a child that is already running, so what is closed once stays closed.
 */
#pragma once

#include "daemon/count/event-group.h"

#include <sys/queue.h>

/* One event, over all types of core. */
struct children_sum {
	struct scaler_counts last;
	struct history history;
	bool has_opened;
	/* Some type of core does not count it, so time that it did not run must not be scaled. */
	bool lacks_core;
};

struct children_meter {
	struct meter meter;
	LIST_ENTRY(children_meter) link;
	const struct backend_host *host;
	struct profile *profile;
	size_t n_rows;
	struct cell *cells;
	struct children_sum *sums;
	/* CLOCK_REALTIME. */
	uint64_t since_ns;
};

int children_meter_open(struct children_meter *meter, struct profile *profile);
void children_meter_deinit(struct children_meter *meter);

/* Gives up the processor's counters, for good. */
void children_meter_release(struct children_meter *meter);

void children_meter_read(struct children_meter *meter);
void children_meter_totals(const struct children_meter *meter, struct totals *ret);
