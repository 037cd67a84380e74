/* One group of perf events on one CPU in one cgroup: a run of cells, one for each member. */
#pragma once

#include "count/backend.h"

struct cell {
	int fd;
	/* What fd gave last. */
	struct scaler_counts last;
	/* Why fd is closed, or could not be read. */
	struct fault fault;

	/* What follows outlives any one descriptor. */
	struct cell_history {
		struct scaler scaler;
		bool has_counted;
		/* CLOCK_MONOTONIC: when it last ran, and up to when nothing is unaccounted for. */
		uint64_t ran_ns;
		uint64_t covered_ns;
		/* Time in which no descriptor was open, and the last cause of that. */
		uint64_t gap_ns;
		const char *gap_cause;
	} history;
};

#define CELL_EMPTY ((struct cell){ .fd = -1 })

struct kernel_group {
	const struct pmud_event *events;
	struct cell *cells;
	size_t size;
};

/* Where groups are being opened. */
struct kernel_site {
	const struct backend_host *host;
	/* A negative errno if the cgroup could not be opened. */
	int cgroup_fd;
	uint32_t cpu;
	/* Descriptors that are about to be closed, and so may be spent already. */
	uint64_t credit;
};

/*
 * Opens the members that can be opened, disabled. The first of those leads. previous, which may be
 * NULL, is the same group's cells on another CPU, and spares diagnosing one fault twice.
 */
void kernel_group_open(const struct kernel_group *group, const struct kernel_site *site,
                       const struct cell *previous);
void kernel_group_enable(const struct kernel_group *group, const struct kernel_site *site);

/* Adds what has happened since the last read to each member's history. */
void kernel_group_read(const struct kernel_group *group, uint32_t cpu, uint64_t now_ns);

void kernel_group_close(const struct kernel_group *group, struct budget *budget);

/* Whether a member has a fault that opening the group anew may mend. */
bool kernel_group_wants_retry(const struct kernel_group *group, const struct budget *budget);

size_t kernel_group_descriptors(const struct kernel_group *group);

/* Whether an open member needs a counter, for which it may have to wait. */
bool kernel_group_may_wait(const struct kernel_group *group);
