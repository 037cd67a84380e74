/*
 * The members of one Counter of io.pmud.counters, as JSON. A full reading has thousands, so these
 * are inline. Each put_ function writes at a cursor, and returns where it has ended.
 */
#pragma once

#include "lib/base/decimal.h"
#include "lib/base/json-writer.h"
#include "lib/count/counter-value.h"

enum {
	/* More than a counter's state, numbers and their keys can take. */
	COUNTER_SIZE_MAX = 384,
	/* The same for its times alone. */
	COUNTER_TIMES_SIZE_MAX = 112
};

/* The times of the last counter as JSON, since a cgroup's counters mostly have the same. */
struct last_times {
	uint64_t enabled_ns;
	uint64_t running_ns;
	/* 0 at first. */
	uint64_t since_ns;
	size_t length;
	char text[COUNTER_TIMES_SIZE_MAX];
};

#define PUT(cursor, literal) \
	((char *)memcpy(cursor, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

static inline __attribute__((always_inline)) char *put_count(char *cursor, uint64_t count)
{
	return decimal_write(cursor, count & INT64_MAX);
}

static inline void last_times_set(struct last_times *last, const struct raw_count *raw)
{
	last->enabled_ns = raw->counts.enabled_ns;
	last->running_ns = raw->counts.running_ns;
	last->since_ns = raw->since_ns;

	char *cursor = put_count(PUT(last->text, ",\"enabledNs\":"), last->enabled_ns);

	cursor = put_count(PUT(cursor, ",\"runningNs\":"), last->running_ns);
	cursor = put_count(PUT(cursor, ",\"sinceNs\":"), last->since_ns);
	last->length = (size_t)(cursor - last->text);
}

static inline void last_times_update(struct last_times *last, const struct raw_count *raw)
{
	if (last->enabled_ns != raw->counts.enabled_ns ||
	    last->running_ns != raw->counts.running_ns || last->since_ns != raw->since_ns)
		last_times_set(last, raw);
}

static inline char *put_times(char *cursor, const struct raw_count *raw, struct last_times *last)
{
	last_times_update(last, raw);
	memcpy(cursor, last->text, sizeof(last->text));
	return cursor + last->length;
}

/* Writes the members from state to missedNs, each after a comma. */
static inline __attribute__((always_inline)) char *
put_counter(char *cursor, const struct counter_value *count, struct last_times *times)
{
	const struct raw_count *raw = &count->raw;

	if (count->state == PMUD_STATE_COUNTED)
		cursor = PUT(cursor, ",\"state\":\"counted");
	else
		cursor = stpcpy(PUT(cursor, ",\"state\":\""), pmud_state_name(count->state));

	if (count->known) {
		cursor = put_count(PUT(cursor, "\",\"value\":"), raw->value);
		cursor = put_count(PUT(cursor, ",\"raw\":"), raw->counts.raw);
	} else {
		cursor = PUT(cursor, "\",\"value\":null");
	}
	if (raw->since_ns == 0)
		return cursor;
	if (!raw->from_device)
		cursor = put_times(cursor, raw, times);
	else if (count->span_ns > 0)
		cursor = put_count(PUT(cursor, ",\"enabledNs\":"), count->span_ns);

	/* While a fault lasts, it is not known how much time has been missed. */
	if (raw->fault.cause)
		return cursor;
	return put_count(PUT(cursor, ",\"missedNs\":"), raw->missed_ns);
}

/* How many bytes put_counter() would write. For the usual counter that takes only counting. */
static inline size_t counter_json_size(const struct counter_value *count, struct last_times *times)
{
	static const char keys[] = ",\"state\":\"counted\",\"value\":,\"raw\":,\"missedNs\":0";
	const struct raw_count *raw = &count->raw;
	char text[COUNTER_SIZE_MAX];

	if (count->state != PMUD_STATE_COUNTED || !count->known || raw->since_ns == 0 ||
	    raw->from_device || raw->fault.cause || raw->missed_ns > 0)
		return (size_t)(put_counter(text, count, times) - text);
	last_times_update(times, raw);
	return strlen(keys) + decimal_length(raw->value & INT64_MAX) +
	       decimal_length(raw->counts.raw & INT64_MAX) + times->length;
}

static inline void counter_json_write_unit(struct buffer *out, double scale, const char *unit)
{
	/* Nearly every reply has the scale of a clock, for which printf() would be slow. */
	if (scale == 1e-6)
		json_write_raw(out, "scale", "1e-06");
	else if (unit[0] != '\0' || scale != 1)
		json_write_float(out, "scale", scale);
	if (unit[0] != '\0')
		json_write_string(out, "unit", unit);
}
