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
static uint64_t scalable_ns(const struct scaler *scaler)
{
	const struct scaler_counts *window = &scaler->window;
	uint64_t span = window->enabled_ns - MIN(scaler->waiting_ns, window->enabled_ns);

	/*
	 * In a window that was multiplexed anyway, a short wait is the next rotation and not
	 * starvation.
	 */
	if (span > window->running_ns && !scaler_starved(scaler))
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

void scaler_add(struct scaler *scaler, const struct scaler_counts *difference)
{
	struct scaler_counts *window = &scaler->window;

	counts_add(&scaler->total, difference);
	counts_add(window, difference);
	if (difference->running_ns > 0)
		scaler->waiting_ns = 0;
	else
		scaler->waiting_ns += difference->enabled_ns;

	const uint64_t span_ns = scalable_ns(scaler);
	const uint64_t estimate = scaler->closed + scale(window, span_ns);
	const uint64_t carried_ns = window->enabled_ns - MIN(span_ns, window->enabled_ns);

	/*
	 * An open window's estimate can shrink. The value then stays until the estimate passes it.
	 */
	if ((int64_t)(estimate - scaler->value) > 0)
		scaler->value = estimate;

	scaler->carried_ns = carried_ns;
	if (carried_ns > SCALER_CARRY_MAX_NS || scaler->waiting_ns > SCALER_CARRY_MAX_NS) {
		scaler->missed_ns += carried_ns;
		scaler->carried_ns = 0;
		scaler->closed = estimate;
		*window = (struct scaler_counts){};
	} else if (span_ns >= SCALER_WINDOW_NS) {
		scaler->closed = estimate;
		*window = (struct scaler_counts){ .enabled_ns = carried_ns };
	}
}
