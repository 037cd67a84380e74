#include "cli/top/rate-format.h"

#include "cli/common/reason.h"
#include "lib/base/array.h"
#include "lib/client/counter-state.h"

#include <math.h>
#include <stdio.h>

enum {
	NUMBER_WIDTH = 7
};

static const struct {
	/* What stands before the number. Where it is NULL, the state's name replaces the number. */
	const char *mark;
	enum rate_trust trust;
} states[N_COUNTER_STATES] = {
	[PMUD_STATE_COUNTED] = { "", TRUST_EXACT },
	[PMUD_STATE_ESTIMATED] = { "~", TRUST_ESTIMATE },
	[PMUD_STATE_PARTIAL] = { ">", TRUST_FAULT },
	[PMUD_STATE_NOT_SCHEDULED] = { NULL, TRUST_FAULT },
	[PMUD_STATE_UNSUPPORTED] = { NULL, TRUST_ABSENT },
	[PMUD_STATE_IMPLAUSIBLE] = { NULL, TRUST_FAULT },
	[PMUD_STATE_SATURATED] = { NULL, TRUST_FAULT },
	[PMUD_STATE_PAUSED] = { NULL, TRUST_FAULT },
};

struct number_text rate_format_value(const struct rate_cell *cell, uint64_t now)
{
	struct number_text out = {};

	if (!cell)
		return out;
	if (cell->tick != now)
		return (struct number_text){ "?" };

	const char *mark = states[cell->state].mark;
	const double value = cell->column->is_time ? cell->value / 1e7 : cell->value;
	const double size = fabs(value);

	if (!mark || !isfinite(value))
		snprintf(out.text, sizeof(out.text), "%s",
		         mark ? "-" : pmud_state_name(cell->state));
	else if (cell->column->is_percentage && size < 1e5)
		snprintf(out.text, sizeof(out.text), "%s%.*f%%", mark, size < 999.95, value);
	else if (size >= 0.001 && size < 1)
		snprintf(out.text, sizeof(out.text), "%s%.3f", mark, value);
	else if (size > 0 && size < 1)
		snprintf(out.text, sizeof(out.text), "%s%.0e", mark, value);
	else
		snprintf(out.text, sizeof(out.text), "%s%.24s%s", mark, number_short(value).text,
		         cell->column->is_percentage ? "%" : "");
	return out;
}

enum rate_trust rate_format_trust(const struct rate_cell *cell, uint64_t now)
{
	if (!cell || cell->tick != now ||
	    (counter_state_is_complete(cell->state) && !isfinite(cell->value)))
		return TRUST_ABSENT;
	return states[cell->state].trust;
}

int rate_format_width(const struct rate_column *column)
{
	size_t width = NUMBER_WIDTH;

	for (enum pmud_state state = 0; (int)state < N_COUNTER_STATES; state++)
		if ((column->states & 1U << state) && !states[state].mark)
			width = MAX(width, strlen(pmud_state_name(state)));
	return (int)width;
}

void rate_format_state(struct buffer *out, const struct rate_cell *cell, uint64_t now)
{
	if (cell->tick != now)
		buffer_puts(out, "no answer from pmud");
	else if (cell->column->is_metric && !isfinite(cell->value))
		buffer_puts(out, "missing input or 0 divisor");
	else if (cell->column->is_metric)
		buffer_puts(out, cell->state == PMUD_STATE_ESTIMATED ? "metric, perhaps estimated"
		                                                     : "metric");
	else if (cell->state == PMUD_STATE_ESTIMATED && isfinite(cell->running))
		buffer_printf(out, "estimated (ran %.0f%%)", 100 * cell->running);
	else
		buffer_printf(out, "%s%s%s", pmud_state_name(cell->state), cell->reason ? ": " : "",
		              cell->reason ? reason_shorten(cell->reason) : "");
}

static float value_at(const struct rate_cell *cell, uint64_t tick)
{
	return tick > cell->tick ? NAN : cell->history[tick % HISTORY_LENGTH];
}

struct sparkline rate_format_history(const struct rate_cell *cell, uint64_t now, int length)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const uint64_t width = (uint64_t)MIN(length, HISTORY_LENGTH);
	const uint64_t n_ticks = cell ? MIN(now - cell->first_tick + 1, width) : 0;
	struct sparkline out = {};
	char *end = (char *)memset(out.text, ' ', width - n_ticks) + (width - n_ticks);
	float lowest = 0;
	float highest = 0;

	for (uint64_t age = 0; age < n_ticks; age++) {
		const float value = value_at(cell, now - age);

		lowest = isfinite(value) ? MIN(lowest, value) : lowest;
		highest = isfinite(value) ? MAX(highest, value) : highest;
	}
	for (uint64_t age = n_ticks; age-- > 0;) {
		const double value = value_at(cell, now - age);
		const double share = (value - lowest) / ((double)highest - lowest);

		/*
		 * The lowest block is only for the bottom of the scale, so that idle differs from
		 * slow.
		 */
		if (!isfinite(value))
			end = stpcpy(end, "·");
		else if (value > lowest)
			end = stpcpy(end, blocks[1 + (int)(share * 6 + 0.5)]);
		else
			end = stpcpy(end, blocks[0]);
	}
	return out;
}
