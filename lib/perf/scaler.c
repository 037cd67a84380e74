#include "lib/perf/scaler.h"

#include <sys/param.h>

/* To be scaled up by more than this factor, a count needs a run of at least SHORT_RUN_NS. */
#define SHORT_RUN_FACTOR 100
#define SHORT_RUN_NS NS_PER_MS

static void counts_add(struct scaler_counts *sum, const struct scaler_counts *difference)
{
	sum->raw += difference->raw;
	sum->enabled_ns += difference->enabled_ns;
	sum->running_ns += difference->running_ns;
}

/*
 * How much of the open window's enabled time its count can be scaled to. The rest is carried over.
 */
static uint64_t scalable_ns(const struct scaler *scaler, bool starved)
{
	const struct scaler_counts *window = &scaler->window;
	uint64_t span = window->enabled_ns -
	                MIN(scaler->waiting_ns - scaler->settled_ns, window->enabled_ns);

	/*
	 * In a window that was multiplexed anyway, a short wait is the next rotation and not
	 * starvation.
	 */
	if (span > window->running_ns && !starved)
		span = window->enabled_ns;
	if (window->running_ns < SHORT_RUN_NS && span > window->running_ns * SHORT_RUN_FACTOR)
		return window->running_ns;
	return MAX(span, window->running_ns);
}

static uint64_t scale(const struct scaler_counts *window, uint64_t span_ns)
{
	if (span_ns == window->running_ns)
		return window->raw;
	return (uint64_t)(((unsigned __int128)window->raw * span_ns + window->running_ns / 2) /
	                  window->running_ns);
}

static void add_to_window(struct scaler *scaler, const struct scaler_counts *difference)
{
	counts_add(&scaler->total, difference);
	counts_add(&scaler->window, difference);
	if (difference->running_ns > 0)
		scaler->waiting_ns = scaler->settled_ns = 0;
	else
		scaler->waiting_ns += difference->enabled_ns;
}

static void update_estimate(struct scaler *scaler, uint64_t waiting_ns, uint64_t carried_max_ns)
{
	struct scaler_counts *window = &scaler->window;
	const uint64_t span_ns = scalable_ns(scaler, waiting_ns > SCALER_STARVED_NS);
	const uint64_t estimate = scaler->closed + scale(window, span_ns);
	const uint64_t carried_ns = window->enabled_ns - MIN(span_ns, window->enabled_ns);

	/*
	 * An open window's estimate can shrink. The value then stays until the estimate passes it.
	 */
	if ((int64_t)(estimate - scaler->value) > 0)
		scaler->value = estimate;

	scaler->carried_ns = carried_ns;
	if (carried_ns > carried_max_ns || waiting_ns > SCALER_CARRY_MAX_NS) {
		scaler->missed_ns += carried_ns;
		scaler->carried_ns = 0;
		scaler->closed = estimate;
		*window = (struct scaler_counts){};
	} else if (span_ns >= SCALER_WINDOW_NS) {
		scaler->closed = estimate;
		*window = (struct scaler_counts){ .enabled_ns = carried_ns };
	}
}

void scaler_add(struct scaler *scaler, const struct scaler_counts *difference)
{
	add_to_window(scaler, difference);
	update_estimate(scaler, scaler->waiting_ns, SCALER_CARRY_MAX_NS);
}

void scaler_add_pooled(struct scaler *scaler, const struct scaler_counts *difference,
                       uint64_t cpu_waiting_ns)
{
	add_to_window(scaler, difference);
	update_estimate(scaler, cpu_waiting_ns, UINT64_MAX);
}

void scaler_settle(struct scaler *scaler, const struct scaler_counts *rate)
{
	if (scaler->carried_ns == 0 || scaler_starved(scaler) || rate->running_ns < SHORT_RUN_NS)
		return;

	const uint64_t count = scale(rate, scaler->carried_ns);

	scaler->closed += count;
	scaler->value += count;
	scaler->window.enabled_ns -= scaler->carried_ns;
	scaler->settled_ns = scaler->waiting_ns;
	scaler->carried_ns = 0;
}
