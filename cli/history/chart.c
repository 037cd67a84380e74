#include "cli/history/chart.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"

#include <math.h>

enum {
	LEVELS = 8,
	COLUMN_WIDTH_MAX = 4,
	MINUTE_S = 60,
	HOUR_S = 3600,
	DAY_S = 86400
};

static const char *const unicode_bars[LEVELS] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
static const char *const ascii_bars[LEVELS] = { "_", ".", ",", "-", "=", "+", "*", "#" };

struct chart_column {
	struct series_point point;
	/* Nothing at all was recorded in it. */
	bool is_gap;
};

/* The length of the most intervals: the median, found by counting, as there are few. */
static uint64_t usual_length_ns(const struct series_set *set)
{
	uint64_t median = UINT64_MAX;

	for (size_t i = 0; i < set->n_intervals; i++) {
		const uint64_t length = set->intervals[i].to_ns - set->intervals[i].from_ns;
		size_t n_within = 0;

		for (size_t j = 0; j < set->n_intervals; j++)
			n_within += set->intervals[j].to_ns - set->intervals[j].from_ns <= length;
		if (n_within * 2 > set->n_intervals)
			median = MIN(median, length);
	}
	return median;
}

struct chart_layout chart_layout_for(const struct series_set *set, size_t width, bool is_ascii)
{
	const uint64_t step_ns = MAX(set->answer.step_ns, usual_length_ns(set));
	const uint64_t first_end_ns = set->intervals[0].to_ns;
	/* The first interval may be short, but those after it begin where it ends. */
	const uint64_t origin_ns =
		MIN(set->intervals[0].from_ns, first_end_ns - MIN(step_ns, first_end_ns));
	const struct series_interval *last = &set->intervals[set->n_intervals - 1];
	const uint64_t end_ns = MAX(last->from_ns / 2 + last->to_ns / 2, last->to_ns - step_ns / 2);
	const uint64_t n_steps = (MAX(end_ns, origin_ns) - origin_ns) / step_ns + 1;
	const uint64_t steps_per_column = howmany(n_steps, width);
	const size_t n_columns = howmany(n_steps, steps_per_column);

	return (struct chart_layout){
		.set = set,
		.origin_ns = origin_ns,
		.column_ns = step_ns * steps_per_column,
		.n_columns = n_columns,
		.column_width = MIN(width / n_columns, COLUMN_WIDTH_MAX),
		.is_ascii = is_ascii,
	};
}

static size_t format_time(time_t moment, int64_t spacing_s, char *out, size_t size)
{
	struct tm local = {};

	localtime_r(&moment, &local);
	if (spacing_s < MINUTE_S)
		return strftime(out, size, "%T", &local);
	if (spacing_s >= DAY_S || (local.tm_hour == 0 && local.tm_min == 0))
		return strftime(out, size, "%b %d", &local);
	return strftime(out, size, "%R", &local);
}

/* The shortest round time that leaves room between two labels. */
static int64_t label_spacing_s(double ns_per_character)
{
	static const int64_t spacings[] = {
		1,   2,   5,    10,   15,   30,    60,    120,   300,
		600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400
	};

	for (size_t i = 0; i < ARRAY_SIZE(spacings); i++)
		if ((double)spacings[i] * 1e9 >=
		    ns_per_character * (spacings[i] < MINUTE_S ? 11 : 8))
			return spacings[i];
	return DAY_S * (int64_t)ceil(ns_per_character * 8 / 1e9 / DAY_S);
}

void chart_write_axis(const struct chart_layout *layout, struct buffer *out)
{
	const size_t width = layout->n_columns * layout->column_width;
	const double ns_per_character = (double)layout->column_ns / (double)layout->column_width;
	const int64_t spacing_s = label_spacing_s(ns_per_character);
	int64_t last_mark = 0;
	size_t written = 0;

	/* A label stands where the local time passes a multiple of the spacing. */
	for (size_t i = 0; i <= width; i++) {
		const time_t middle = (time_t)floor(
			((double)layout->origin_ns + ((double)i - 0.5) * ns_per_character) / 1e9);
		struct tm local = {};
		char label[16];

		localtime_r(&middle, &local);

		const int64_t mark = (middle + local.tm_gmtoff) / spacing_s;
		const size_t length = format_time(mark * spacing_s - local.tm_gmtoff, spacing_s,
		                                  label, sizeof(label));

		if (i > 0 && mark != last_mark && i - 1 >= written + (written > 0) &&
		    i - 1 + length <= MAX(width, length)) {
			buffer_printf(out, "%*s%s", (int)(i - 1 - written), "", label);
			written = i - 1 + length;
		}
		last_mark = mark;
	}
}

static const char *gap_mark(const struct chart_layout *layout)
{
	return layout->is_ascii ? " " : "·";
}

void chart_write_legend(const struct chart_layout *layout, uint32_t marks, struct buffer *out)
{
	const char *const *bars = layout->is_ascii ? ascii_bars : unicode_bars;

	buffer_printf(out, "%s is 0, and %s the peak of its row", bars[0], bars[LEVELS - 1]);
	if (marks & CHART_HAS_GAP)
		buffer_printf(out, "; %s is a gap",
		              layout->is_ascii ? "a blank" : gap_mark(layout));
	if (marks & CHART_HAS_UNKNOWN)
		buffer_puts(out, "; ? has no value");
	if (marks & CHART_HAS_ESTIMATE)
		buffer_puts(out, "; ~ is estimated");
	if (marks & CHART_HAS_PARTIAL)
		buffer_puts(out, "; > is partial, so at least that much");
	buffer_putc(out, '.');
}

/* A column has the intervals whose middle is in it, or else the long one that its middle is in. */
static struct chart_column column_at(const struct chart_layout *layout,
                                     const struct time_series *series, size_t index)
{
	const uint64_t from_ns = layout->origin_ns + index * layout->column_ns;
	const uint64_t middle_ns = from_ns + layout->column_ns / 2;
	struct chart_column column = { .is_gap = true };
	bool lacks_some = false;
	double seconds = 0;
	double sum = 0;

	for (size_t i = 0; i < layout->set->n_intervals; i++) {
		const struct series_interval *interval = &layout->set->intervals[i];
		const uint64_t its_middle_ns = interval->from_ns / 2 + interval->to_ns / 2;
		const struct series_point point = series_at(series, i);

		if (!(its_middle_ns >= from_ns && its_middle_ns - from_ns < layout->column_ns) &&
		    !(interval->from_ns <= middle_ns && middle_ns < interval->to_ns))
			continue;
		column.is_gap = false;
		column.point.is_present |= point.is_present;
		if (!isfinite(point.value)) {
			lacks_some |= point.is_present;
			continue;
		}
		sum += point.value * interval->seconds;
		seconds += interval->seconds;
		column.point.state = series_worse_state(column.point.state, point.state);
	}
	if (lacks_some)
		column.point.state = series_worse_state(column.point.state, PMUD_STATE_ESTIMATED);
	column.point.value = seconds > 0 ? sum / seconds : (double)NAN;
	return column;
}

/* fraction is of the whole height. Lines count from 0 at the bottom. */
static const char *bar_for(const struct chart_layout *layout, double fraction, size_t line,
                           size_t height)
{
	/* The lowest level is only for the bottom of the scale, so that idle differs from slow. */
	const size_t level =
		fraction > 0 ? 1 + (size_t)(fraction * (double)(height * LEVELS - 2) + 0.5) : 0;

	if (level < line * LEVELS)
		return " ";
	return (layout->is_ascii ? ascii_bars
	                         : unicode_bars)[MIN(level - line * LEVELS, LEVELS - 1)];
}

static const char *blank_for(struct chart *chart, const struct chart_layout *layout,
                             const struct chart_column *column)
{
	if (column->is_gap) {
		chart->marks |= CHART_HAS_GAP;
		return gap_mark(layout);
	}
	if (!column->point.is_present)
		return " ";
	chart->marks |= CHART_HAS_UNKNOWN;
	return "?";
}

static void add_column(struct buffer *line, const struct chart_layout *layout, const char *glyph)
{
	for (size_t i = 0; i < layout->column_width; i++)
		buffer_puts(line, glyph);
}

static int end_line(struct chart *chart, struct buffer *line)
{
	int length = (int)line->length;

	while (length > 0 && line->data[length - 1] == ' ')
		length--;

	const int r = line->failed
	                      ? -ENOMEM
	                      : text_list_add(&chart->lines, "%.*s", length, buffer_text(line));

	buffer_clear(line);
	return r;
}

/* A series that is estimated throughout needs no line for that, since its figures say so. */
static int draw_doubt(struct chart *chart, const struct chart_layout *layout,
                      const struct chart_column *columns)
{
	_cleanup_(buffer_deinit) struct buffer line = {};
	bool has_exact = false;

	for (size_t i = 0; i < layout->n_columns; i++) {
		const struct series_point *point = &columns[i].point;
		const char *mark = " ";

		if (isfinite(point->value) && point->state == PMUD_STATE_COUNTED) {
			has_exact = true;
		} else if (isfinite(point->value)) {
			const bool is_estimate = point->state == PMUD_STATE_ESTIMATED;

			chart->marks |= is_estimate ? CHART_HAS_ESTIMATE : CHART_HAS_PARTIAL;
			mark = is_estimate ? "~" : ">";
		}
		add_column(&line, layout, mark);
	}
	if ((chart->marks & CHART_HAS_PARTIAL) ||
	    (has_exact && (chart->marks & CHART_HAS_ESTIMATE)))
		return end_line(chart, &line);
	return 0;
}

int chart_draw(struct chart *chart, const struct chart_layout *layout,
               const struct time_series *series, size_t height)
{
	_cleanup_free_ struct chart_column *columns = calloc(layout->n_columns, sizeof(*columns));
	_cleanup_(buffer_deinit) struct buffer text = {};
	double lowest = 0;

	if (!columns)
		return -ENOMEM;
	chart->peak.value = NAN;
	for (size_t i = 0; i < layout->n_columns; i++) {
		columns[i] = column_at(layout, series, i);
		if (!isfinite(columns[i].point.value))
			continue;
		lowest = MIN(lowest, columns[i].point.value);
		if (!(columns[i].point.value <= chart->peak.value))
			chart->peak = columns[i].point;
	}

	const double range = MAX(chart->peak.value, 0) - lowest;

	for (size_t line = height; line-- > 0;) {
		for (size_t i = 0; i < layout->n_columns; i++) {
			const double value = columns[i].point.value;

			if (isfinite(value))
				add_column(&text, layout,
				           bar_for(layout, (value - lowest) / range, line, height));
			else
				add_column(&text, layout,
				           line == 0 ? blank_for(chart, layout, &columns[i]) : " ");
		}
		if (end_line(chart, &text) < 0)
			return -ENOMEM;
	}
	return draw_doubt(chart, layout, columns);
}

void chart_deinit(struct chart *chart)
{
	text_list_deinit(&chart->lines);
}
