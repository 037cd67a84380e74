/*
 * The answer to ReadCompact or GetTotalsCompact, which io.pmud.counters.varlink describes: a list
 * of numbers, and the layout that says what each of them is.
 *
 * The layout's ID is a hash, so the daemon keeps nothing for a client. Whatever a description is
 * made from must go into that hash, or a client would give old names to new numbers.
 */
#pragma once

#include "daemon/varlink/call.h"
#include "lib/base/decimal.h"
#include "lib/base/hash.h"

/* The caller sets the first two members, and zeroes the rest. */
struct compact_reply {
	const struct call *call;
	/* CLOCK_REALTIME. It is left out if it is 0. */
	uint64_t time_ns;
	/* 0 if the layout has no ID. */
	uint64_t layout;
	/* Whether the client lacks the layout, so that profiles and series must be described. */
	bool describes;
	/* The items of the next reply's arrays. The first may have a comma before it. */
	struct buffer profiles;
	struct buffer series;
	struct buffer values;
	struct buffer details;
	/* In the whole answer so far. */
	size_t n_values;
};

void compact_reply_deinit(struct compact_reply *reply);

/* Call it once all the profiles are written. hash is of all that the series' descriptions say. */
void compact_reply_set_layout(struct compact_reply *reply, uint64_t hash);

/* Appends a number to a JSON array's items, after a comma. */
static inline void compact_put_count(struct buffer *out, uint64_t count)
{
	char *cursor = buffer_room(out, 1 + DECIMAL_DIGITS_MAX);

	if (!cursor)
		return;
	*cursor = ',';
	buffer_commit(out, decimal_write(cursor + 1, count & INT64_MAX));
}

static inline void compact_put_if_known(struct buffer *out, uint64_t count, bool is_known)
{
	if (is_known)
		compact_put_count(out, count);
	else
		buffer_puts(out, ",-1");
}

/* Returns the value's index, by which a detail refers to it. */
static inline size_t compact_reply_add_value(struct compact_reply *reply, uint64_t value,
                                             bool is_known)
{
	compact_put_if_known(&reply->values, value, is_known);
	return reply->n_values++;
}

/* Call it between series. Like the next, it may end the call with an error. */
int compact_reply_send_if_full(struct compact_reply *reply);

/* Sends the last reply. Unless key is NULL, it also has that member. */
int compact_reply_finish(struct compact_reply *reply, const char *key, uint64_t count);
