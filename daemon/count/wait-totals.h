/*
 * Why one cgroup's tasks have not been running: nanoseconds for each cause, and for the few other
 * cgroups that have recently delayed them most.
 *
 * The totals of the causes only grow. Another cgroup's total begins when it enters the list, so a
 * difference never holds more than that cgroup's true part.
 */
#pragma once

#include "daemon/names/name-table.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"

#include <stdint.h>

enum wait_cause {
	/* These four are parts of run-delay. The rest of it has no known cause. */
	WAIT_OTHER_CGROUPS,
	WAIT_OWN_THREADS,
	WAIT_QUOTA,
	WAIT_WAKE_UP,
	/* A part of cpu-clock. */
	WAIT_STEAL,
	WAIT_IO,
	WAIT_LOCK,
	WAIT_MEMORY,
	WAIT_CAUSE_COUNT,
};

enum {
	WAIT_NEIGHBOURS_MAX = 8,
	WAIT_ROWS_MAX = WAIT_CAUSE_COUNT + WAIT_NEIGHBOURS_MAX,
};

/* Another cgroup, behind which the tasks have waited. */
struct wait_neighbour {
	/* NULL for a free place. */
	char *path;
	uint64_t id;
	uint64_t ns;
	/* When it entered the list, and ns with each second's part weighing half the next one's. */
	uint64_t entered_ns;
	uint64_t recent_ns;
};

struct wait_totals {
	uint64_t ns[WAIT_CAUSE_COUNT];
	struct wait_neighbour neighbours[WAIT_NEIGHBOURS_MAX];
	/* CLOCK_MONOTONIC, in seconds: when recent_ns was last halved. */
	uint64_t second;
};

/* A Wait of io.pmud.counters. Only the cause "otherCGroup" has a cgroup. */
struct wait_row {
	const char *cause;
	const char *cgroup;
	uint64_t ns;
};

void wait_totals_free(struct wait_totals *totals);

/* Replaces *copy, which may be NULL. If totals is NULL, so is the copy. */
int wait_totals_copy(struct wait_totals **copy, const struct wait_totals *totals);

/* Adds to WAIT_OTHER_CGROUPS too. now_ns is CLOCK_MONOTONIC. */
void wait_totals_add_neighbour(struct wait_totals *totals, uint64_t id, const char *path,
                               uint64_t ns, uint64_t now_ns);

/* The rows that have grown since before. Either may be NULL for none. The rows point into now. */
size_t wait_totals_since(const struct wait_totals *now, const struct wait_totals *before,
                         struct wait_row ret[static WAIT_ROWS_MAX]);

/* Writes the member "waits". A tenant is not told which other cgroups delayed it. */
void wait_rows_write_json(struct buffer *out, const struct wait_row *rows, size_t count,
                          const struct name_table *names, bool for_tenant);

DEFINE_CLEANUP(struct wait_totals *, wait_totals_free)
