#include "count/reading.h"

#include <math.h>

static void count_since(struct count *count, const struct totals *now, size_t row, size_t event,
                        const struct totals *before, bool born)
{
	const size_t column = totals_find_event(before, now->profile, event);
	const struct tally *tally = &totals_row(now, row)[event];

	if (column == SIZE_MAX) {
		count_interval(count, tally, NULL, born);
		return;
	}

	/* A CPU has no row until the cgroup runs there. */
	const struct tally *earlier = totals_find_row(before, now->cpus[row], row);

	if (earlier)
		count_interval(count, tally, &earlier[column], true);
	else
		count_interval(count, tally, NULL,
		               totals_row(before, 0)[column].since_ns == tally->since_ns);
}

static double quantity(const struct count *count, const struct pmud_event *event)
{
	return state_is_whole(count->state) ? (double)count->tally.value * event->scale : NAN;
}

static void evaluate_metrics(struct reading *reading)
{
	const struct profile *profile = reading->profile;
	double inputs[SYNTAX_EVENTS_MAX];

	for (size_t i = 0; profile->n_metrics > 0 && i < profile->events.count; i++)
		inputs[i] = quantity(&reading->counts[i], &profile->events.events[i]);
	for (size_t i = 0; i < profile->n_metrics; i++) {
		reading->metrics[i] = metric_evaluate(&profile->metrics[i], inputs);
		reading->since_common_start[i] = false;
	}
}

static double evaluate_since(const struct reading *reading, const struct metric *metric,
                             const struct totals *now, size_t row, const struct totals *start)
{
	const struct pmud_event_list *events = &reading->profile->events;
	double inputs[SYNTAX_EVENTS_MAX];

	for (size_t i = 0; i < events->count; i++) {
		struct count count;

		count_since(&count, now, row, i, start, false);
		inputs[i] = state_is_whole(reading->counts[i].state)
		                    ? quantity(&count, &events->events[i])
		                    : NAN;
	}
	return metric_evaluate(metric, inputs);
}

void reading_of_totals(struct reading *reading, const struct totals *now, size_t row,
                       const struct totals *common_start)
{
	const struct profile *profile = now->profile;

	reading->profile = profile;
	reading->cpu = now->cpus[row];
	for (size_t i = 0; i < profile->events.count; i++)
		count_total(&reading->counts[i], &totals_row(now, row)[i]);

	evaluate_metrics(reading);
	for (size_t i = 0; i < profile->n_metrics; i++) {
		if (totals_began_together(now, row, &profile->metrics[i]))
			continue;
		reading->metrics[i] =
			evaluate_since(reading, &profile->metrics[i], now, row, common_start);
		reading->since_common_start[i] = true;
	}
}

void reading_of_interval(struct reading *reading, const struct totals *now, size_t row,
                         const struct totals *before, bool born)
{
	reading->profile = now->profile;
	reading->cpu = now->cpus[row];
	for (size_t i = 0; i < now->profile->events.count; i++)
		count_since(&reading->counts[i], now, row, i, before, born);
	evaluate_metrics(reading);
}
