/*
 * A counter value: a raw count, and the state (counted, partial and so on) that clients get with
 * it. Only this file pair derives states, and docs/counting.md defines them.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/client/counter-state.h"
#include "lib/count/raw-count.h"
#include "lib/event/event.h"

#include <math.h>

struct counter_value {
	struct raw_count raw;
	enum pmud_state state;
	/* False if value would be a guess, and so is null. */
	bool known;
	/* The reason for the state, if the reason is neither a fault nor starvation. */
	const char *cause;
	/* For a difference of a device's totals, the time between the two reads. Otherwise 0. */
	uint64_t span_ns;
};

/*
 * The value of the total so far. Its state shows the present fault if there is one, and otherwise
 * the least reliable state of any period in the total.
 */
void counter_value_of_total(struct counter_value *counter, const struct raw_count *now);

/*
 * The same for a total that is the kernel's own count of all of counted_ns, with no fault. It
 * writes only what differs between such values, so the counter must be zeroed, or be one of them.
 */
static inline void counter_value_of_exact(struct counter_value *counter, uint64_t count,
                                          uint64_t counted_ns, uint64_t since_ns)
{
	counter->state = PMUD_STATE_COUNTED;
	counter->known = true;
	counter->raw.value = count;
	counter->raw.counts = (struct scaler_counts){ count, counted_ns, counted_ns };
	counter->raw.since_ns = since_ns;
}

/*
 * The difference between two raw counts, with the state of that interval. before is NULL if the
 * counter did not exist then. In that case, the argument complete says whether the counter has
 * counted all of the interval.
 */
void counter_value_of_interval(struct counter_value *counter, const struct raw_count *now,
                               const struct raw_count *before, bool complete);

/* Marks the value of an event that is known to miscount. Does nothing if cause is NULL. */
void counter_value_mark_implausible(struct counter_value *counter, const char *cause);

/* What a metric takes for the event: its quantity, or NAN if that cannot be trusted. */
static inline double counter_value_metric_input(const struct counter_value *counter,
                                                const struct pmud_event *event)
{
	return counter_state_is_complete(counter->state) ? (double)counter->raw.value * event->scale
	                                                 : NAN;
}

/* Appends the reason for a state other than counted and estimated. */
void counter_value_explain(const struct counter_value *counter, const struct pmud_event *event,
                           struct buffer *out);
