#include "daemon/count/series-reading.h"

#include <math.h>

static void value_since(struct counter_value *counter, const struct totals *now, size_t row,
                        size_t event, const struct totals *before, bool from_creation)
{
	const size_t column = totals_find_event(before, now->profile, event);
	const struct raw_count *raw = &totals_row(now, row)[event];

	if (!before->profile || column == SIZE_MAX) {
		counter_value_of_interval(counter, raw, NULL, from_creation);
		return;
	}

	/* A CPU has no row until the cgroup runs there. */
	const struct raw_count *earlier = totals_find_row(before, now->cpus[row], row);

	if (earlier)
		counter_value_of_interval(counter, raw, &earlier[column], true);
	else
		counter_value_of_interval(counter, raw, NULL,
		                          totals_row(before, 0)[column].since_ns == raw->since_ns);
}

/* The time that a metric covers: from start or, if that is empty, from when its events began. */
static struct expression_span span_of(const struct series *series, const struct metric *metric,
                                      const struct totals *now, size_t row,
                                      const struct totals *start)
{
	const size_t event = metric->n_inputs > 0 ? metric->inputs[0] : 0;
	const uint64_t since_ns = totals_row(now, row)[event].since_ns;
	struct expression_span span = { NAN, row == 0 ? (double)now->n_online : 1 };

	if (start->profile)
		span.seconds = (double)(now->read_ns - start->read_ns) / (double)NS_PER_S;
	else if (since_ns != 0)
		span.seconds = series_seconds_since(series, since_ns);
	if (span.seconds <= 0)
		span.seconds = NAN;
	return span;
}

/*
 * A port's counters are read one by one, so for a rate each input is scaled to the time that the
 * first input covers.
 */
static double evaluate_metric(const struct metric *metric, const double *inputs,
                              const struct counter_value *counts, struct expression_span span)
{
	const uint64_t span_ns = metric->n_inputs > 0 ? counts[metric->inputs[0]].span_ns : 0;
	double scaled[SYNTAX_EVENTS_MAX];

	if (span_ns == 0 || !totals_metric_uses_time(metric))
		return metric_evaluate(metric, inputs, &span);

	for (size_t i = 0; i < metric->n_inputs; i++) {
		const size_t event = metric->inputs[i];
		const double own_ns = (double)counts[event].span_ns;

		scaled[event] = own_ns > 0 ? inputs[event] * (double)span_ns / own_ns : NAN;
	}
	span.seconds = (double)span_ns / (double)NS_PER_S;
	return metric_evaluate(metric, scaled, &span);
}

static void evaluate_metrics(struct series_reading *reading, const struct series *series,
                             const struct totals *now, size_t row, const struct totals *start)
{
	const struct profile *profile = reading->profile;
	double inputs[SYNTAX_EVENTS_MAX];

	for (size_t i = 0; i < profile->events.count; i++) {
		if (profile->events.events[i].implausible)
			counter_value_mark_implausible(&reading->counts[i],
			                               profile->events.events[i].implausible);
		if (profile->n_metrics > 0)
			inputs[i] = counter_value_metric_input(&reading->counts[i],
			                                       &profile->events.events[i]);
	}
	for (size_t i = 0; i < profile->n_metrics; i++) {
		const struct expression_span span =
			span_of(series, &profile->metrics[i], now, row, start);

		reading->metrics[i] =
			evaluate_metric(&profile->metrics[i], inputs, reading->counts, span);
		reading->since_common_start[i] = false;
	}
}

static void value_since_common_start(struct counter_value *counter, const struct totals *now,
                                     size_t row, size_t event, const struct totals *start)
{
	const size_t column = totals_find_event(start, now->profile, event);
	const struct raw_count *raw = &totals_row(now, row)[event];

	if (column == SIZE_MAX || totals_find_row(start, now->cpus[row], row)) {
		value_since(counter, now, row, event, start, false);
		return;
	}

	/*
	 * The cgroup had not run on that CPU at the common start. Any time that it has missed there
	 * since then also shows in the sum.
	 */
	const struct raw_count *sum = &totals_row(start, 0)[column];
	const bool whole = totals_row(now, 0)[event].missed_ns == sum->missed_ns;
	const struct raw_count idle = { .since_ns = sum->since_ns,
		                        .missed_ns = whole ? raw->missed_ns : 0 };

	counter_value_of_interval(counter, raw, &idle, true);
}

/* Inlined, its large frame would be probed page by page for every reading. */
__attribute__((noinline)) static double
evaluate_since_common_start(const struct series *series, const struct metric *metric,
                            const struct totals *now, size_t row, const struct totals *start)
{
	const struct expression_span span = span_of(series, metric, now, row, start);
	double inputs[SYNTAX_EVENTS_MAX];
	struct counter_value counts[SYNTAX_EVENTS_MAX];

	for (const size_t *input = metric->inputs; input < metric->inputs + metric->n_inputs;
	     input++) {
		const struct pmud_event *event = &now->profile->events.events[*input];

		value_since_common_start(&counts[*input], now, row, *input, start);
		counter_value_mark_implausible(&counts[*input], event->implausible);
		inputs[*input] = totals_row(now, row)[*input].starved
		                         ? NAN
		                         : counter_value_metric_input(&counts[*input], event);
	}
	return evaluate_metric(metric, inputs, counts, span);
}

void series_reading_of_totals(struct series_reading *reading, const struct series *series,
                              const struct totals *now, size_t row, const struct totals *start)
{
	static const struct totals none = {};
	const struct profile *profile = now->profile;

	reading->profile = now->profile;
	reading->gone = series_is_gone(series);
	reading->cpu = now->cpus[row];
	reading->n_exact = 0;
	for (size_t i = 0; i < profile->events.count; i++)
		counter_value_of_total(&reading->counts[i], &totals_row(now, row)[i]);

	evaluate_metrics(reading, series, now, row, &none);
	for (size_t i = 0; i < profile->n_metrics; i++) {
		if (totals_suffice_for_metric(now, row, &profile->metrics[i]))
			continue;
		reading->metrics[i] =
			row > 0 && start->lacks_cpus
				? NAN
				: evaluate_since_common_start(series, &profile->metrics[i], now,
		                                              row, start);
		reading->since_common_start[i] = start->profile != NULL;
		reading->common_start_ns = series->common_start_ns;
	}
}

/* Returns false if the metric's inputs began at different times. */
static bool evaluate_exact_metric(const struct series_reading *reading, const struct series *series,
                                  const struct metric *metric, size_t n_online, double *ret)
{
	const size_t first = metric->n_inputs > 0 ? metric->inputs[0] : 0;
	const uint64_t since_ns = reading->counts[first].raw.since_ns;
	const double seconds = series_seconds_since(series, since_ns);
	double inputs[SYNTAX_EVENTS_MAX];

	for (size_t i = 0; i < metric->n_inputs; i++) {
		const size_t event = metric->inputs[i];

		if (reading->counts[event].raw.since_ns != since_ns)
			return false;
		inputs[event] = counter_value_metric_input(&reading->counts[event],
		                                           &series->profile->events.events[event]);
	}
	*ret = metric_evaluate(
		metric, inputs,
		&(struct expression_span){ seconds > 0 ? seconds : NAN, (double)n_online });
	return true;
}

bool series_reading_of_exact_counts(struct series_reading *reading, const struct series *series)
{
	struct profile *profile = series->profile;
	const size_t n_events = profile->events.count;

	if (series_is_gone(series) || !series->backend->ops->exact_sums || series->stats ||
	    series->floor.profile)
		return false;
	for (size_t i = 0; i < n_events; i++)
		if (profile->events.events[i].implausible)
			return false;
	for (; reading->n_exact < n_events; reading->n_exact++)
		reading->counts[reading->n_exact] = (struct counter_value){};
	reading->profile = profile;
	reading->gone = false;
	reading->cpu = TOTALS_SUM;
	return series->backend->ops->exact_sums(series->meter, reading->counts);
}

bool series_reading_of_exact_sums(struct series_reading *reading, const struct series *series,
                                  size_t n_online)
{
	const struct profile *profile = series->profile;

	if (!series_reading_of_exact_counts(reading, series))
		return false;
	for (size_t i = 0; i < profile->n_metrics; i++) {
		reading->since_common_start[i] = false;
		if (!evaluate_exact_metric(reading, series, &profile->metrics[i], n_online,
		                           &reading->metrics[i]))
			return false;
	}
	return true;
}

void series_reading_of_interval(struct series_reading *reading, const struct series *series,
                                const struct totals *now, size_t row, const struct totals *before)
{
	reading->profile = now->profile;
	reading->gone = series_is_gone(series);
	reading->cpu = now->cpus[row];
	reading->n_exact = 0;
	for (size_t i = 0; i < now->profile->events.count; i++)
		value_since(&reading->counts[i], now, row, i, before,
		            !before->profile && series->from_creation);
	evaluate_metrics(reading, series, now, row, before);
}
