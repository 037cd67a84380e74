/*
 * The one set of events that serves all the shared back end's profiles. Each event in it is a
 * column, and one that several profiles ask for is in it once.
 *
 * A plain column is a software event. It never waits for a counter, so it is in no group, and the
 * hook reads only its count. A timed column may be multiplexed, so the hook reads its times too.
 * Timed columns keep their groups, unless a larger group has all their members.
 */
#pragma once

#include "daemon/count/backend.h"
#include "daemon/count/bpf/hook.h"
#include "lib/config/profile.h"

struct columns {
	/* The plain ones first. */
	struct pmud_event_list list;
	uint32_t n_plain;
	/* The hook also measures run-delay, and why tasks wait. */
	bool run_delay;
};

/* Where the counts of one of a profile's events come from. */
struct column_source {
	enum source_kind {
		SOURCE_NONE,
		/* The hook measures it itself. */
		SOURCE_HOOK,
		SOURCE_PLAIN,
		SOURCE_TIMED,
	} kind;
	/*
	 * Which of the kernel's per-task statistics replaces the count around a context switch that
	 * was hidden from BPF (see hidden-switches.bpf.h).
	 */
	enum source_credit {
		CREDIT_NONE,
		/* The count is itself from such a statistic. */
		CREDIT_NEEDLESS,
		CREDIT_RUN_TIME,
		CREDIT_SWITCHES,
		CREDIT_FAULTS,
		CREDIT_MINOR_FAULTS,
		CREDIT_MAJOR_FAULTS,
		/* No statistic replaces the count, but the named one is an upper bound for it. */
		CREDIT_AT_MOST_SWITCHES,
		CREDIT_AT_MOST_FAULTS,
		CREDIT_AT_MOST_MIGRATIONS,
	} credit;
	uint16_t column;
	/* Its index in an entry of the accounts map. */
	uint16_t word;
	/* Its position in its group. The leader's is 0. */
	uint16_t rank;
};

/* Fails with -E2BIG past HOOK_COLUMNS_MAX. */
int columns_init(struct columns *columns, struct profile *const *profiles, size_t count);
void columns_deinit(struct columns *columns);

/* Whether they hold the same groups, in any order. */
bool columns_equal(const struct columns *a, const struct columns *b);

/* The leader of the group with the same events, or SIZE_MAX. */
size_t columns_find_group(const struct columns *columns, const struct event_group *group);

/* A source for each of the profile's events. */
void columns_map(const struct columns *columns, const struct profile *profile,
                 struct column_source *ret);

/* Why an event has SOURCE_NONE. */
const char *columns_why_not(const struct pmud_event *event);

/* The column that counts every minor fault, or HOOK_COLUMNS_MAX. */
uint32_t columns_faults(const struct columns *columns);

static inline uint32_t columns_timed(const struct columns *columns)
{
	return (uint32_t)columns->list.count - columns->n_plain;
}
