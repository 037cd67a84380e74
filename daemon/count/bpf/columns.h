/*
 * The one set of events that all shared profiles count from. An event that several profiles ask for
 * is in it once. Software events never wait for a counter, so each stands alone; the others keep
 * their groups, unless a larger group has all their members.
 */
#pragma once

#include "daemon/count/bpf/hook.h"
#include "daemon/count/event-group.h"
#include "lib/config/profile.h"

struct columns {
	/* The plain ones first. */
	struct pmud_event_list list;
	uint32_t n_plain;
};

/* Where the counts of one of a profile's events come from. */
struct source {
	enum source_kind {
		SOURCE_NONE,
		/* The hook measures it itself. */
		SOURCE_HOOK,
		SOURCE_PLAIN,
		SOURCE_TIMED,
	} kind;
	/* What stands in for its counts around a switch that the kernel hid from BPF. */
	enum source_credit {
		CREDIT_NONE,
		CREDIT_RUN_TIME,
		CREDIT_SWITCHES,
		CREDIT_FAULTS,
		CREDIT_MINOR_FAULTS,
		CREDIT_MAJOR_FAULTS,
		/* Nothing, but the count cannot have been more than that of these. */
		CREDIT_AT_MOST_SWITCHES,
		CREDIT_AT_MOST_FAULTS,
		CREDIT_AT_MOST_MIGRATIONS,
	} credit;
	uint16_t column;
	/* In an entry of the accounts. */
	uint16_t word;
	/* How many columns before it its group's leader stands. */
	uint16_t rank;
};

/* Fails with -E2BIG past HOOK_COLUMNS_MAX. */
int columns_init(struct columns *columns, struct profile *const *profiles, size_t count);
void columns_deinit(struct columns *columns);

/* Whether they hold the same groups, in any order. */
bool columns_equal(const struct columns *a, const struct columns *b);

/* The group that starts at leader, without cells. */
struct group columns_group(const struct columns *columns, size_t leader);

/* The leader of the group with the same events, or SIZE_MAX. */
size_t columns_find_group(const struct columns *columns, const struct group *group);

/* A source for each of the profile's events. */
void columns_map(const struct columns *columns, const struct profile *profile, struct source *ret);

/* The column that counts every minor fault, or HOOK_COLUMNS_MAX. */
uint32_t columns_faults(const struct columns *columns);

static inline uint32_t columns_timed(const struct columns *columns)
{
	return (uint32_t)columns->list.count - columns->n_plain;
}
