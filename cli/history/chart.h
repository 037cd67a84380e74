/*
 * Draws a series as lines of text: a column for each stretch of time, on a scale from 0 to the
 * series' own peak. What is not known is never drawn as 0, and doubt is marked below the bars.
 */
#pragma once

#include "cli/history/series-set.h"

/* Where time lies on the screen. All charts of one set share it. */
struct chart_layout {
	const struct series_set *set;
	/* The start of the first column, and the length of each. */
	uint64_t origin_ns;
	uint64_t column_ns;
	size_t n_columns;
	/* How many characters wide a column is drawn. */
	size_t column_width;
	/* The terminal's character set is not UTF-8. */
	bool is_ascii;
};

/* The kinds of mark that a chart has, as bits, so that a legend can explain just those. */
enum chart_marks {
	CHART_HAS_GAP = 1 << 0,
	CHART_HAS_UNKNOWN = 1 << 1,
	CHART_HAS_ESTIMATE = 1 << 2,
	CHART_HAS_PARTIAL = 1 << 3,
};

struct chart {
	/* The top one first. The last may be the line of marks. */
	struct text_list lines;
	/* The highest column. */
	struct series_point peak;
	uint32_t marks;
};

/* The set must have an interval. width is the most characters that a line may take. */
struct chart_layout chart_layout_for(const struct series_set *set, size_t width, bool is_ascii);

/* Appends the line of times. Each starts at the column that it is in. */
void chart_write_axis(const struct chart_layout *layout, struct buffer *out);

/* Appends what the marks mean. */
void chart_write_legend(const struct chart_layout *layout, uint32_t marks, struct buffer *out);

/* The chart must be zeroed. height is in lines. Fails only with -ENOMEM. */
int chart_draw(struct chart *chart, const struct chart_layout *layout,
               const struct time_series *series, size_t height);
void chart_deinit(struct chart *chart);
