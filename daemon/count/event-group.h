/* One group of perf events on one CPU: a run of cells, one for each member. */
#pragma once

#include "daemon/count/backend.h"
#include "lib/base/bitmap.h"

#define GROUP_CAUSE_HOST_WIDE "its PMU counts for a whole socket or device, never for a cgroup"

struct cell {
	int fd;
	/* What fd gave last. */
	struct scaler_counts last;
	/* Why fd is closed, or could not be read. */
	struct fault fault;
	/* fd is closed because the event is not meant for this CPU, so nothing is missing. */
	bool elsewhere;

	/* What follows outlives any one descriptor. Only the kernel back end counts in it. */
	struct history history;
	bool has_counted;
	/* CLOCK_MONOTONIC: up to when nothing is unaccounted for. */
	uint64_t covered_ns;
};

#define CELL_EMPTY ((struct cell){ .fd = -1 })

struct group {
	const struct pmud_event *events;
	struct cell *cells;
	size_t size;
};

/* Where groups are being opened. */
struct group_site {
	const struct backend_host *host;
	/* -1 for all that runs on the CPU. */
	int cgroup_fd;
	/* Why the cgroup could not be opened, or 0. */
	int cgroup_error;
	const struct cpu *cpu;
	/* If not 0, the events are on its children, and cpu only stands for a type of core. */
	pid_t parent;
	/* For a device, the CPUs through which it is read. Else NULL. */
	const struct bitmap *device_cpus;
	/* Descriptors that are about to be closed, and so may be spent already. */
	uint64_t credit;
};

/*
 * Opens the members that can be opened, disabled. The first of those leads. previous, which may be
 * NULL, is the same group's cells on another CPU, and spares diagnosing one fault twice.
 */
void group_open(const struct group *group, const struct group_site *site,
                const struct cell *previous);
void group_enable(const struct group *group, const struct group_site *site);

/* Adds what has happened since the last read to each member's history. */
void group_read(const struct group *group, uint32_t cpu, uint64_t now_ns);

/* Frees its counters at once, even if a map or systemd's store still holds the events. */
/* For a group that is not read otherwise: it has lost its counters until it is opened again. */
bool group_is_pinned_out(const struct group *group);

void group_disable(const struct group *group);
void group_close(const struct group *group, struct fd_budget *budget);

/* Whether a member has a fault that opening the group anew may mend. */
bool group_wants_retry(const struct group *group, const struct fd_budget *budget);

/* Whether a member takes one of the processor's counters, and so stops for a hold. */
bool group_uses_core_pmu(const struct group *group, const char *sysfs);

/* Whether the two have the same members, pinned or not alike. Names do not matter. */
bool group_same_events(const struct group *a, const struct group *b);

size_t group_descriptors(const struct group *group);

/* Whether an open member needs a counter, for which it may have to wait. */
bool group_may_wait(const struct group *group);
