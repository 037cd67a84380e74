/*
 * A window of the history, turned from intervals into series: one for each event and metric of each
 * profile and cgroup. Cgroups that have had one path, such as a service before and after its
 * restart, are one owner of series.
 */
#pragma once

#include "cli/common/number.h"
#include "cli/history/history-client.h"
#include "lib/base/string-pool.h"

struct series_interval {
	uint64_t from_ns;
	uint64_t to_ns;
	/* How much of that was recorded. */
	double seconds;
};

struct series_point {
	/* A rate per second, or a metric. NAN if it is unknown. */
	double value;
	/* A metric is estimated if any counter beside it is. */
	enum pmud_state state;
	/* If not, the cgroup did not exist or the event was not asked for. */
	bool is_present;
};

struct time_series {
	struct hash_key key;
	/* An index into the set's owners. */
	uint32_t owner;
	const char *name;
	/* "" for a plain number. */
	const char *unit;
	bool is_metric;
	/* By the index of the interval. There may be fewer than intervals: use series_at(). */
	struct series_point *points;
	size_t n_points;
	/* Over the intervals that have a value, or NAN. A metric's is computed from their sums. */
	struct series_point mean;
	/* Of a counter: its sum over the window. */
	double total;
	/* The last reason given for a state, or NULL. */
	const char *reason;
};

struct series_owner {
	struct hash_key key;
	const char *profile;
	/* A cgroup's path, or a device. */
	const char *name;
	/* What it is shown as, and the names that this is made from. */
	const char *label;
	struct container_names names;
	/* The index of its first series. */
	uint32_t first_series;
};

struct series_set {
	struct series_interval *intervals;
	size_t n_intervals;
	/* Of struct series_owner and struct time_series, in the order in which they appeared. */
	struct hashmap owners;
	struct hashmap series;
	struct string_pool strings;
	struct history_answer answer;
};

/*
 * The set must be zeroed, or hold an earlier window, which it replaces. Unless intervals_limit is
 * 0, more intervals than that fail with -E2BIG.
 */
int series_set_load(struct series_set *set, const struct history_request *request,
                    size_t intervals_limit, struct pmud_error *error);
void series_set_deinit(struct series_set *set);

/* Fails, with a suggestion, unless each of the names is that of some series. */
int series_set_check_names(const struct series_set *set, const struct option_values *names,
                           struct pmud_error *error);

/* Whether there are no names, or this is one of them. names is a struct option_values. */
bool series_name_is_chosen(const void *names, const char *name);

/* Each gives NULL if there is none. */
const struct series_owner *series_set_find_owner(const struct series_set *set, const char *profile,
                                                 const char *name);
const struct time_series *series_set_find(const struct series_set *set,
                                          const struct series_owner *owner, const char *name,
                                          bool is_metric);

static inline const struct series_owner *series_owner_of(const struct series_set *set,
                                                         const struct time_series *series)
{
	return hashmap_at(&set->owners, series->owner);
}

/* The owner's first counter, which tells how busy it is. */
static inline const struct time_series *series_first_of(const struct series_set *set,
                                                        const struct series_owner *owner)
{
	return hashmap_at(&set->series, owner->first_series);
}

struct series_point series_at(const struct time_series *series, size_t interval);

/* The state of a value that is made from values in these two states. */
enum pmud_state series_worse_state(enum pmud_state a, enum pmud_state b);

/* "1.23M", with "~" before an estimate and ">" before a partial value. A clock's is in percent. */
struct number_text series_format_value(const char *unit, bool is_metric, struct series_point point);

/* What follows the name, where series_format_value() does not show the unit: "/s" or " MiB/s". */
struct number_text series_format_unit(const char *unit, bool is_metric);
