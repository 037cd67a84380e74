#include "lib/history/counter-sum.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/event/syntax.h"

#include <math.h>

#define CAUSE_BEGAN "counting began during this interval"

enum {
	/* As for a live value: with doubt about more than one part in this many, it is partial. */
	PARTIAL_SHARE = 10,
	/* Never stored: some of its ticks had no value, or had another state than the others. */
	STATUS_LACKS_VALUE = 1 << 8,
	STATUS_MIXED = 1 << 9,
};

void counter_sum_deinit(struct counter_sum *sum)
{
	free(sum->fields);
	free(sum->statuses);
	free(sum->waits);
}

static void set_state(struct counter_status *status, enum pmud_state state, const char *reason)
{
	status->flags = (status->flags & ~(uint32_t)STATUS_STATE_MASK) | state;
	status->reason = reason;
}

static bool is_complete(const struct counter_status *status)
{
	return counter_state_is_complete(counter_status_state(status));
}

/* Whether a longer interval could make up for what it lacks. */
static bool is_mendable(const struct counter_status *status)
{
	return is_complete(status) || (status->flags & STATUS_BY_DOUBT);
}

static void merge_status(struct counter_status *sum, const struct counter_status *next)
{
	const bool mendable = is_mendable(sum) && is_mendable(next);
	const bool takes_reason = is_complete(sum) || (is_mendable(sum) && !is_mendable(next));
	const char *reason = takes_reason ? next->reason : sum->reason;

	if (!(sum->flags & next->flags & STATUS_HAS_VALUE))
		sum->flags |= STATUS_LACKS_VALUE;
	sum->flags |= next->flags & (STATUS_HAS_VALUE | STATUS_HAS_TIMES | STATUS_HAS_SPAN);
	if (!(next->flags & STATUS_HAS_MISSED))
		sum->flags &= ~(uint32_t)STATUS_HAS_MISSED;

	if (counter_status_state(sum) == counter_status_state(next))
		sum->reason = reason;
	else if (is_complete(sum) && is_complete(next))
		set_state(sum, PMUD_STATE_ESTIMATED, "");
	else
		set_state(sum, PMUD_STATE_PARTIAL, reason);

	sum->flags &= ~(uint32_t)STATUS_BY_DOUBT;
	if (mendable && !is_complete(sum))
		sum->flags |= STATUS_BY_DOUBT | STATUS_MIXED;
}

static size_t find_event(const struct counter_layout *layout, const struct layout_event *event)
{
	for (size_t i = 0; i < layout->n_events; i++)
		if (text_equal(layout->events[i].name, event->name))
			return i;
	return SIZE_MAX;
}

/* The profile has changed. An event keeps what the one of the same name has so far. */
static int set_layout(struct counter_sum *sum, const struct counter_layout *layout)
{
	const size_t size = N_COUNTER_FIELDS * sizeof(uint64_t);
	_cleanup_free_ uint64_t *fields = calloc(layout->n_events + 1, size);
	_cleanup_free_ struct counter_status *statuses =
		calloc(layout->n_events + 1, sizeof(*statuses));

	if (!fields || !statuses)
		return -ENOMEM;
	for (size_t i = 0; sum->layout && i < layout->n_events; i++) {
		const size_t old = find_event(sum->layout, &layout->events[i]);

		statuses[i] = (struct counter_status){ PMUD_STATE_PARTIAL, CAUSE_BEGAN };
		if (old == SIZE_MAX)
			continue;
		statuses[i] = sum->statuses[old];
		memcpy(fields + i * N_COUNTER_FIELDS, sum->fields + old * N_COUNTER_FIELDS, size);
	}
	free(sum->fields);
	free(sum->statuses);
	sum->fields = TAKE(fields);
	sum->statuses = TAKE(statuses);
	sum->layout = layout;
	return 0;
}

int counter_sum_add_status(struct counter_sum *sum, const struct counter_layout *layout,
                           struct cursor status)
{
	const bool is_first = !sum->layout;
	const bool is_new = is_first || layout != sum->layout;

	if (!is_new && status.at == sum->last_status)
		return 0;
	if (is_new && set_layout(sum, layout) < 0)
		return -ENOMEM;
	sum->last_status = status.at;
	for (size_t i = 0; i < layout->n_events; i++) {
		struct counter_status next = counter_status_get(&status);

		next.flags &= UINT8_MAX;
		if (is_first)
			sum->statuses[i] = next;
		else
			merge_status(&sum->statuses[i], &next);
	}
	return 0;
}

int counter_sum_add_wait(struct counter_sum *sum, struct cursor name, uint64_t ns)
{
	const char *cause = varint_get_string(&name);
	size_t i = 0;

	while (i < sum->n_waits && sum->waits[i].cause != cause)
		i++;
	if (i == sum->n_waits && !ARRAY_APPEND(sum->waits, sum->n_waits))
		return -ENOMEM;
	sum->waits[i] =
		(struct counter_wait){ cause, varint_get_string(&name), sum->waits[i].ns + ns };
	return 0;
}

static int compare_waits(const void *left, const void *right)
{
	const struct counter_wait *a = left;
	const struct counter_wait *b = right;

	return (a->ns < b->ns) - (a->ns > b->ns);
}

void counter_sum_finish(struct counter_sum *sum)
{
	for (size_t i = 0; i < sum->layout->n_events; i++) {
		const uint64_t *fields = sum->fields + i * N_COUNTER_FIELDS;
		struct counter_status *status = &sum->statuses[i];

		if (sum->lack && is_mendable(status)) {
			set_state(status, PMUD_STATE_PARTIAL, sum->lack);
			status->flags &= ~(uint32_t)STATUS_BY_DOUBT;
		}
		if ((status->flags & STATUS_BY_DOUBT) && (status->flags & STATUS_MIXED) &&
		    fields[FIELD_DOUBT_NS] <= fields[FIELD_ENABLED_NS] / PARTIAL_SHARE &&
		    fields[FIELD_DOUBT_COUNT] <= fields[FIELD_VALUE] / PARTIAL_SHARE) {
			set_state(status, PMUD_STATE_ESTIMATED, "");
			status->flags &= ~(uint32_t)STATUS_BY_DOUBT;
		} else if ((status->flags & STATUS_LACKS_VALUE) && fields[FIELD_VALUE] == 0) {
			/* All that happened may have been in the ticks that have no value. */
			status->flags &= ~(uint32_t)STATUS_HAS_VALUE;
		}
		status->flags &= UINT8_MAX;
	}
	if (sum->n_waits > 1)
		qsort(sum->waits, sum->n_waits, sizeof(*sum->waits), compare_waits);
}

static bool uses_time(const struct metric *metric)
{
	for (size_t i = 0; i < metric->expression.count; i++)
		if (metric->expression.nodes[i].operation == EXPRESSION_SECONDS)
			return true;
	return false;
}

void counter_sum_evaluate(const struct counter_sum *sum, uint32_t n_cpus, double *ret)
{
	const struct counter_layout *layout = sum->layout;
	const struct expression_span span = {
		sum->covered_ns > 0 ? (double)sum->covered_ns / (double)NS_PER_S : NAN, n_cpus
	};
	double inputs[SYNTAX_EVENTS_MAX];
	/* A device's counter has its own span, and is scaled to the interval for a rate. */
	double rate_inputs[SYNTAX_EVENTS_MAX];

	for (size_t i = 0; i < layout->n_events; i++) {
		const uint64_t *fields = sum->fields + i * N_COUNTER_FIELDS;

		inputs[i] = is_complete(&sum->statuses[i])
		                    ? (double)fields[FIELD_VALUE] * layout->events[i].scale
		                    : NAN;
		rate_inputs[i] = inputs[i];
		if ((sum->statuses[i].flags & STATUS_HAS_SPAN) && fields[FIELD_ENABLED_NS] > 0)
			rate_inputs[i] *=
				(double)sum->covered_ns / (double)fields[FIELD_ENABLED_NS];
	}
	for (size_t i = 0; i < layout->n_metrics; i++) {
		const struct metric *metric = &layout->metrics[i];

		ret[i] = metric_evaluate(metric, uses_time(metric) ? rate_inputs : inputs, &span);
	}
}
