/*
 * What the numbers of a series mean. A "layout" has a profile's events and metrics as they were at
 * the time, so that the past reads right after the profile has changed. A "status" has the state of
 * each of those events in one interval.
 */
#pragma once

#include "lib/client/counter-state.h"
#include "lib/config/profile.h"
#include "lib/history/block-fields.h"

/* The numbers that are kept for each event and interval, in the stored order. All can be summed. */
enum counter_field {
	FIELD_ENABLED_NS,
	FIELD_RUNNING_NS,
	FIELD_VALUE,
	FIELD_RAW,
	FIELD_MISSED_NS,
	/* Run time, and counts, that the value may lack or have wrongly. */
	FIELD_DOUBT_NS,
	FIELD_DOUBT_COUNT,
	N_COUNTER_FIELDS,
};

enum counter_flags {
	/* An enum pmud_state. */
	STATUS_STATE_MASK = 7,
	STATUS_HAS_VALUE = 1 << 3,
	STATUS_HAS_TIMES = 1 << 4,
	STATUS_HAS_MISSED = 1 << 5,
	/*
	 * It is incomplete only because its doubt is a large share of it. In a longer interval that
	 * share may be small.
	 */
	STATUS_BY_DOUBT = 1 << 6,
	/* FIELD_ENABLED_NS is the time between two reads of a device. */
	STATUS_HAS_SPAN = 1 << 7,
};

/* Of one event. */
struct counter_status {
	uint32_t flags;
	/* Empty for a complete state. */
	const char *reason;
};

struct layout_event {
	const char *name;
	const char *unit;
	double scale;
	bool hidden;
};

struct counter_layout {
	/* Its encoding, which its strings point into. */
	struct cursor bytes;
	const char *profile;
	struct layout_event *events;
	size_t n_events;
	struct metric *metrics;
	size_t n_metrics;
};

void counter_layout_encode(const struct profile *profile, struct buffer *out);

/* Fails with -EBADMSG or -ENOMEM. The bytes must outlive the layout. */
int counter_layout_decode(struct cursor in, struct counter_layout **ret);
void counter_layout_free(struct counter_layout *layout);

static inline enum pmud_state counter_status_state(const struct counter_status *status)
{
	return (enum pmud_state)(status->flags & STATUS_STATE_MASK);
}

static inline void counter_status_put(struct buffer *out, const struct counter_status *status)
{
	varint_put(out, status->flags);
	varint_put_string(out, status->reason);
}

static inline struct counter_status counter_status_get(struct cursor *in)
{
	const uint32_t flags = (uint32_t)varint_get(in);

	return (struct counter_status){ flags, varint_get_string(in) };
}
