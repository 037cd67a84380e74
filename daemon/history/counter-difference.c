#include "daemon/history/counter-difference.h"

#include "lib/count/fd-budget.h"

#include <sys/param.h>

/* The flags say which members a Watch would send. */
static uint32_t flags_of(const struct counter_value *value)
{
	const struct raw_count *raw = &value->raw;
	uint32_t flags = value->state | (value->known ? STATUS_HAS_VALUE : 0U);

	if (raw->since_ns == 0)
		return flags;
	if (!raw->from_device)
		flags |= STATUS_HAS_TIMES;
	else if (value->span_ns > 0)
		flags |= STATUS_HAS_SPAN;
	return raw->fault.cause ? flags : flags | STATUS_HAS_MISSED;
}

/* Whether it was read without a fault all along, and is incomplete only by the share of doubt. */
static bool is_by_doubt(const struct counter_value *value, const struct raw_count *now,
                        const struct raw_count *before, bool complete)
{
	if (value->state != PMUD_STATE_PARTIAL && value->state != PMUD_STATE_NOT_SCHEDULED)
		return false;
	if (now->fault.cause || now->from_device || value->raw.missed_ns > 0)
		return false;
	return before ? raw_count_continues(now, before) && !before->fault.cause : complete;
}

void counter_difference_init(struct counter_difference *difference, const struct totals *now,
                             size_t event, const struct totals *before, bool complete,
                             uint64_t *fields)
{
	const size_t column = totals_find_event(before, now->profile, event);
	const struct raw_count *total = &totals_row(now, 0)[event];
	const struct raw_count *earlier =
		column == SIZE_MAX ? NULL : &totals_row(before, 0)[column];
	struct counter_value *value = &difference->value;
	const struct raw_count *raw = &value->raw;

	complete = complete && !before->profile;
	counter_value_of_interval(value, total, earlier, earlier || complete);
	counter_value_mark_implausible(value, now->profile->events.events[event].implausible);
	difference->flags = flags_of(value);

	memset(fields, 0, N_COUNTER_FIELDS * sizeof(*fields));
	if (difference->flags & STATUS_HAS_VALUE) {
		fields[FIELD_VALUE] = raw->value;
		fields[FIELD_RAW] = raw->counts.raw;
	}
	if (difference->flags & STATUS_HAS_TIMES) {
		fields[FIELD_ENABLED_NS] = raw->counts.enabled_ns;
		fields[FIELD_RUNNING_NS] = raw->counts.running_ns;
	}
	if (difference->flags & STATUS_HAS_SPAN)
		fields[FIELD_ENABLED_NS] = value->span_ns;
	if (difference->flags & STATUS_HAS_MISSED)
		fields[FIELD_MISSED_NS] = raw->missed_ns;

	/* Doubt that leaves a value counted is too small to be worth its bytes. */
	if (value->state != PMUD_STATE_COUNTED) {
		fields[FIELD_DOUBT_NS] = raw->uncertainty.ns;
		fields[FIELD_DOUBT_COUNT] = raw->uncertainty.count;
	}
	if (!is_by_doubt(value, total, earlier, complete))
		return;
	difference->flags |= STATUS_BY_DOUBT;
	fields[FIELD_DOUBT_NS] +=
		raw->early_ns + (value->state == PMUD_STATE_NOT_SCHEDULED ? raw->counts.enabled_ns
	                                                                  : raw->carried_ns);
}

bool counter_difference_same_status(const struct counter_difference *a,
                                    const struct counter_difference *b)
{
	const struct counter_fault *x = &a->value.raw.fault;
	const struct counter_fault *y = &b->value.raw.fault;

	return a->flags == b->flags && a->value.cause == b->value.cause && x->cause == y->cause &&
	       x->verb == y->verb && x->cpu == y->cpu && x->code == y->code;
}

void counter_difference_put_status(const struct counter_difference *difference,
                                   const struct pmud_event *event, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer reason = {};

	if (!counter_state_is_complete(difference->value.state))
		counter_value_explain(&difference->value, event, &reason);

	/* The whole message has figures of the host, and tenants read the same history. */
	const bool is_shortage = strstr(buffer_text(&reason), FD_BUDGET_SHORTAGE);
	const struct counter_status status = { difference->flags,
		                               is_shortage ? "pmud was " FD_BUDGET_SHORTAGE
		                                           : buffer_text(&reason) };

	out->failed |= reason.failed;
	counter_status_put(out, &status);
}
