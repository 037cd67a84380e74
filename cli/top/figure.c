#include "cli/top/figure.h"

#include "lib/base/array.h"
#include "lib/base/text.h"
#include "lib/client/counter-state.h"

#include <math.h>
#include <stdio.h>

static const struct {
	/* Before the number. */
	const char *mark;
	/* In place of one. */
	const char *word;
	enum trust trust;
} states[N_COUNTER_STATES] = {
	[PMUD_STATE_COUNTED] = { "", "-", TRUST_EXACT },
	[PMUD_STATE_ESTIMATED] = { "~", "-", TRUST_ESTIMATE },
	[PMUD_STATE_PARTIAL] = { ">", "-", TRUST_FAULT },
	[PMUD_STATE_NOT_SCHEDULED] = { "", "starved", TRUST_FAULT },
	[PMUD_STATE_UNSUPPORTED] = { "", "n/a", TRUST_ABSENT },
	[PMUD_STATE_IMPLAUSIBLE] = { "", "suspect", TRUST_FAULT },
	[PMUD_STATE_SATURATED] = { "", "stuck", TRUST_FAULT },
	[PMUD_STATE_PAUSED] = { "", "lent", TRUST_FAULT },
};

/* Nanoseconds a second are a share of one CPU. */
static bool is_time(const struct column *column)
{
	return !column->is_metric && text_equal(column->unit, "ns");
}

static bool is_percentage(const struct column *column)
{
	return is_time(column) || (column->is_metric && text_equal(column->unit, "%"));
}

struct number_text figure_text(const struct cell *cell, uint64_t now)
{
	struct number_text out = {};

	if (!cell)
		return out;
	if (cell->tick != now)
		return (struct number_text){ "?" };

	const char *mark = states[cell->state].mark;
	const double value = is_time(cell->column) ? cell->value / 1e7 : cell->value;
	const double size = fabs(value);

	if (!isfinite(value))
		snprintf(out.text, sizeof(out.text), "%s", states[cell->state].word);
	else if (is_percentage(cell->column) && size < 1e5)
		snprintf(out.text, sizeof(out.text), "%s%.*f%%", mark, size < 999.95, value);
	else if (size >= 0.001 && size < 1)
		snprintf(out.text, sizeof(out.text), "%s%.3f", mark, value);
	else if (size > 0 && size < 1)
		snprintf(out.text, sizeof(out.text), "%s%.0e", mark, value);
	else
		snprintf(out.text, sizeof(out.text), "%s%.24s%s", mark, number_short(value).text,
		         is_percentage(cell->column) ? "%" : "");
	return out;
}

enum trust figure_trust(const struct cell *cell, uint64_t now)
{
	if (!cell || cell->tick != now ||
	    (counter_state_is_complete(cell->state) && !isfinite(cell->value)))
		return TRUST_ABSENT;
	return states[cell->state].trust;
}

void figure_explain(struct buffer *out, const struct cell *cell, uint64_t now)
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
		              cell->reason ? cell->reason : "");
}

static float past(const struct cell *cell, uint64_t tick)
{
	return tick > cell->tick ? NAN : cell->history[tick % HISTORY_LENGTH];
}

struct spark figure_history(const struct cell *cell, uint64_t now, int length)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const uint64_t width = (uint64_t)MIN(length, HISTORY_LENGTH);
	const uint64_t n_ticks = cell ? MIN(now - cell->first_tick + 1, width) : 0;
	struct spark out = {};
	char *end = (char *)memset(out.text, ' ', width - n_ticks) + (width - n_ticks);
	float lowest = 0;
	float highest = 0;

	for (uint64_t age = 0; age < n_ticks; age++) {
		const float value = past(cell, now - age);

		lowest = isfinite(value) ? MIN(lowest, value) : lowest;
		highest = isfinite(value) ? MAX(highest, value) : highest;
	}
	for (uint64_t age = n_ticks; age-- > 0;) {
		const double value = past(cell, now - age);

		/* The lowest block is kept for the floor, so that idle differs from slow. */
		if (!isfinite(value))
			end = stpcpy(end, "·");
		else if (value > lowest)
			end = stpcpy(
				end,
				blocks[1 + (int)((value - lowest) / ((double)highest - lowest) * 6 +
			                         0.5)]);
		else
			end = stpcpy(end, blocks[0]);
	}
	return out;
}

void figure_heading(struct buffer *out, const struct column *column)
{
	buffer_puts(out, column->name);
	if (*column->unit != '\0' && !is_percentage(column))
		buffer_printf(out, " %s%s", column->unit, column->is_metric ? "" : "/s");
}
