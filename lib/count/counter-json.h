/*
 * The members of one Counter of io.pmud.counters, as JSON. A full reading has thousands, so these
 * are inline. Each put_ function writes at a cursor, and returns where it has ended.
 */
#pragma once

#include "lib/base/decimal.h"
#include "lib/base/json-writer.h"
#include "lib/count/counter-value.h"

/* More than a counter's state, numbers and their keys can take. */
enum {
	COUNTER_SIZE_MAX = 384
};

/* The digits of the last number of each kind, since numbers often repeat. */
struct digit_cache {
	struct decimal count;
	struct decimal time;
	struct decimal since;
};

#define PUT(cursor, literal) \
	((char *)memcpy(cursor, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

static inline char *put_count(char *cursor, struct decimal *last, uint64_t count)
{
	count &= INT64_MAX;
	if (last->length == 0 || last->number != count)
		decimal_init(last, count);
	return decimal_put(cursor, last);
}

static inline char *put_times(char *cursor, const struct raw_count *raw, struct digit_cache *digits)
{
	cursor = put_count(PUT(cursor, ",\"enabledNs\":"), &digits->time, raw->counts.enabled_ns);
	cursor = put_count(PUT(cursor, ",\"runningNs\":"), &digits->time, raw->counts.running_ns);
	return put_count(PUT(cursor, ",\"sinceNs\":"), &digits->since, raw->since_ns);
}

/* Writes the members from state to missedNs, each after a comma. */
static inline char *put_counter(char *cursor, const struct counter_value *count,
                                struct digit_cache *digits)
{
	const struct raw_count *raw = &count->raw;

	if (count->state == PMUD_STATE_COUNTED)
		cursor = PUT(cursor, ",\"state\":\"counted");
	else
		cursor = stpcpy(PUT(cursor, ",\"state\":\""), pmud_state_name(count->state));

	if (count->known) {
		cursor = put_count(PUT(cursor, "\",\"value\":"), &digits->count, raw->value);
		cursor = put_count(PUT(cursor, ",\"raw\":"), &digits->count, raw->counts.raw);
	} else {
		cursor = PUT(cursor, "\",\"value\":null");
	}
	if (raw->since_ns == 0)
		return cursor;
	if (!raw->from_device)
		cursor = put_times(cursor, raw, digits);
	else if (count->span_ns > 0)
		cursor = put_count(PUT(cursor, ",\"enabledNs\":"), &digits->time, count->span_ns);

	/* While a fault lasts, it is not known how much time has been missed. */
	if (raw->fault.cause)
		return cursor;
	if (raw->missed_ns == 0)
		return PUT(cursor, ",\"missedNs\":0");
	return put_count(PUT(cursor, ",\"missedNs\":"), &digits->count, raw->missed_ns);
}

static inline void counter_json_write_unit(struct buffer *out, double scale, const char *unit)
{
	if (unit[0] != '\0' || scale != 1)
		json_write_float(out, "scale", scale);
	if (unit[0] != '\0')
		json_write_string(out, "unit", unit);
}
