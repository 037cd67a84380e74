#include "cli/history/chart-page.h"

#include "cli/common/output.h"
#include "cli/common/reason.h"
#include "cli/common/table.h"
#include "cli/history/chart.h"
#include "lib/base/array.h"
#include "lib/base/timestamp.h"

#include <langinfo.h>
#include <locale.h>

enum {
	/* For output that is not a terminal. */
	SCREEN_WIDTH_DEFAULT = 100,
	SCREEN_WIDTH_MIN = 20,
	/* On a narrower screen, each chart is below its name and figures. */
	SIDE_BY_SIDE_WIDTH_MIN = 60,
	/* The indent, MEAN and PEAK, and the space between the columns. */
	FIGURES_WIDTH = 22,
	LABEL_WIDTH_USUAL = 18,
	OWNERS_IN_DETAIL_MAX = 4,
	ROWS_DEFAULT = 20,
	/* So few charts are drawn higher. */
	TALL_CHARTS_MAX = 2,
	TALL_CHART_HEIGHT = 5,
	GAPS_LISTED_MAX = 3
};

struct chart_page {
	const struct series_set *set;
	struct chart_layout layout;
	size_t width;
	size_t label_width;
	size_t chart_height;
	bool is_overview;
	size_t rows_max;
	/* The series to draw, table by table. */
	const struct time_series **rows;
	size_t n_rows;
	uint32_t marks;
	struct reason_list reasons;
};

static void chart_page_deinit(struct chart_page *page)
{
	free(page->rows);
	reason_list_deinit(&page->reasons);
}

static size_t screen_width(void)
{
	const int width = table_screen_width();

	return (size_t)MAX(width > 0 ? width : SCREEN_WIDTH_DEFAULT, SCREEN_WIDTH_MIN);
}

static size_t chart_width(size_t width, size_t label_width)
{
	return width - (width < SIDE_BY_SIDE_WIDTH_MIN ? 2 : label_width + FIGURES_WIDTH);
}

size_t chart_page_columns(void)
{
	return chart_width(screen_width(), LABEL_WIDTH_USUAL);
}

static bool is_locale_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
	const bool is_utf8 = locale && text_equal(nl_langinfo_l(CODESET, locale), "UTF-8");

	if (locale)
		freelocale(locale);
	return is_utf8;
}

static void print_wrapped(const struct chart_page *page, const char *text)
{
	output_paragraph("", text, page->width);
}

static void print_paragraph(const struct chart_page *page, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static void print_paragraph(const struct chart_page *page, const char *format, ...)
{
	_cleanup_free_ char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = text_vformat(format, arguments);
	va_end(arguments);
	print_wrapped(page, text ?: "out of memory");
}

/* Orders the tables. 0 if the two are in the same one. */
static int compare_tables(const struct chart_page *page, const struct time_series *a,
                          const struct time_series *b)
{
	const struct series_owner *first = series_owner_of(page->set, a);
	const struct series_owner *second = series_owner_of(page->set, b);

	if (page->is_overview)
		return strcmp(first->profile, second->profile) ?: strcmp(a->name, b->name);
	return strcmp(first->name, second->name) ?: strcmp(first->profile, second->profile);
}

/* A cgroup ranks by the sum of a counter, and for a metric by that of its first counter. */
static double weight_of(const struct series_set *set, const struct time_series *series)
{
	return (series->is_metric ? series_first_of(set, series_owner_of(set, series)) : series)
	        ->total;
}

static int compare_rows(const void *left, const void *right, void *userdata)
{
	const struct chart_page *page = userdata;
	const struct time_series *a = *(const struct time_series *const *)left;
	const struct time_series *b = *(const struct time_series *const *)right;
	const int order = compare_tables(page, a, b);

	if (order != 0)
		return order;
	if (page->is_overview && weight_of(page->set, a) != weight_of(page->set, b))
		return weight_of(page->set, a) > weight_of(page->set, b) ? -1 : 1;
	return (a > b) - (a < b);
}

/* The series that stands for a cgroup among many: its first that has any value. */
static bool is_leading(const struct series_set *set, size_t index, bool *owners_done)
{
	const struct time_series *series = hashmap_at(&set->series, index);

	if (owners_done[series->owner] || !isfinite(series->mean.value))
		return false;
	owners_done[series->owner] = true;
	return true;
}

static int choose_rows(struct chart_page *page, const struct option_values *names)
{
	const struct series_set *set = page->set;
	_cleanup_free_ bool *owners_done = calloc(set->owners.count, sizeof(*owners_done));

	page->rows = calloc(set->series.count, sizeof(const struct time_series *));
	if (!page->rows || !owners_done)
		return -ENOMEM;
	for (size_t i = 0; i < set->series.count; i++) {
		const struct time_series *series = hashmap_at(&set->series, i);

		if (page->is_overview && names->count == 0
		            ? is_leading(set, i, owners_done)
		            : series_name_is_chosen(names, series->name))
			page->rows[page->n_rows++] = series;
	}
	qsort_r(page->rows, page->n_rows, sizeof(const struct time_series *), compare_rows, page);
	return 0;
}

/* NULL without memory. A long label loses its start, since paths differ at their ends. */
static char *label_of(const struct chart_page *page, const struct time_series *series, size_t width)
{
	char *label =
		page->is_overview
			? strdup(series_owner_of(page->set, series)->label)
			: text_format("%s%s", series->name,
	                              series_format_unit(series->unit, series->is_metric).text);

	if (!label || strlen(label) <= width)
		return label;

	const char *tail = label + strlen(label) - (width - 3);

	while ((*tail & 0xc0) == 0x80)
		tail++;
	memmove(label + 3, tail, strlen(tail) + 1);
	return memset(label, '.', 3);
}

static size_t find_label_width(const struct chart_page *page)
{
	const size_t width_max =
		page->width < SIDE_BY_SIDE_WIDTH_MIN ? page->width - 2 : page->width / 3;
	size_t width = strlen("CGROUP");

	for (size_t i = 0; i < page->n_rows; i++) {
		_cleanup_free_ char *label = label_of(page, page->rows[i], width_max);

		width = MAX(width, label ? strlen(label) : 0);
	}
	return width;
}

/* On a narrow screen the table has only one column, and the figures a line of their own. */
static void add_line(const struct chart_page *page, struct table *table, const char *label,
                     const char *mean, const char *peak, const char *chart)
{
	if (page->width >= SIDE_BY_SIDE_WIDTH_MIN) {
		table_add(table, "%s", label);
		table_add(table, "%7s", mean);
		table_add(table, "%7s", peak);
	} else if (*label != '\0' && table->cells.count > 0) {
		table_add(table, "%s", label);
		if (*mean != '\0')
			table_add(table, page->width < 32 ? "%s, up to %s" : "mean %s, peak %s",
			          mean, peak);
	}
	table_add(table, "%s", chart);
}

static int add_row(struct chart_page *page, struct table *table, const struct time_series *series)
{
	_cleanup_free_ char *label = label_of(page, series, page->label_width);
	_cleanup_(chart_deinit) struct chart chart = {};

	if (!label || (series->reason &&
	               reason_list_add(&page->reasons, series->name, series->reason, NULL) < 0))
		return -ENOMEM;
	if (!isfinite(series->mean.value)) {
		add_line(page, table, label, "", "",
		         series->is_metric ? "no value" : pmud_state_name(series->mean.state));
		return 0;
	}
	if (chart_draw(&chart, &page->layout, series, page->chart_height) < 0)
		return -ENOMEM;
	page->marks |=
		chart.marks | (series->mean.state == PMUD_STATE_ESTIMATED ? CHART_HAS_ESTIMATE : 0);
	add_line(page, table, label,
	         series_format_value(series->unit, series->is_metric, series->mean).text,
	         series_format_value(series->unit, series->is_metric, chart.peak).text,
	         chart.lines.items[0]);
	for (size_t i = 1; i < chart.lines.count; i++)
		add_line(page, table, "", "", "", chart.lines.items[i]);
	return 0;
}

static void print_title(const struct chart_page *page, const struct time_series *first,
                        size_t count)
{
	const struct series_owner *owner = series_owner_of(page->set, first);
	const struct number_text unit = series_format_unit(first->unit, first->is_metric);

	putchar('\n');
	if (!page->is_overview)
		print_paragraph(page, "%s, profile %s", owner->label, owner->profile);
	else if (count > page->rows_max)
		print_paragraph(page, "%s%s, profile %s: the busiest %zu of %s", first->name,
		                unit.text, owner->profile, page->rows_max,
		                number_exact(count).text);
	else
		print_paragraph(page, "%s%s, profile %s", first->name, unit.text, owner->profile);
}

static int print_table(struct chart_page *page, const struct time_series *const *rows, size_t count)
{
	_cleanup_(table_deinit) struct table table = {
		.alignment = page->width >= SIDE_BY_SIDE_WIDTH_MIN ? "lrrl" : "l",
		.indent = "  ",
	};
	_cleanup_(buffer_deinit) struct buffer axis = {};

	print_title(page, rows[0], count);
	chart_write_axis(&page->layout, &axis);
	add_line(page, &table, page->is_overview ? "CGROUP" : "NAME", "MEAN", "PEAK",
	         buffer_text(&axis));
	for (size_t i = 0; i < (page->is_overview ? MIN(count, page->rows_max) : count); i++)
		if (add_row(page, &table, rows[i]) < 0)
			return -ENOMEM;
	return table_write(&table, true, stdout);
}

static void print_gaps(const struct chart_page *page, const struct time_window *window)
{
	const struct series_set *set = page->set;
	const uint64_t slack_ns = page->layout.column_ns;
	uint64_t end_ns = MAX(window->from_ns, set->answer.oldest_ns);
	size_t n_gaps = 0;

	if (window->from_ns > 0 && window->from_ns + slack_ns < set->answer.oldest_ns)
		print_paragraph(page, "Nothing is kept from before %s.",
		                timestamp_format(set->answer.oldest_ns).text);
	for (size_t i = 0; i <= set->n_intervals; i++) {
		const bool is_end = i == set->n_intervals;
		const uint64_t start_ns =
			is_end ? MIN(window->to_ns ?: UINT64_MAX, set->answer.newest_ns)
			       : set->intervals[i].from_ns;

		if (start_ns > end_ns + (i == 0 || is_end ? slack_ns : NS_PER_MS) &&
		    n_gaps++ < GAPS_LISTED_MAX)
			print_paragraph(page, "Nothing was recorded from %s.",
			                timestamp_format_range(end_ns, start_ns).text);
		if (!is_end)
			end_ns = set->intervals[i].to_ns;
	}
	if (n_gaps > GAPS_LISTED_MAX)
		print_paragraph(page, "There are %zu gaps in all.", n_gaps);
}

static void print_footer(const struct chart_page *page, const struct time_window *window)
{
	_cleanup_(buffer_deinit) struct buffer legend = {};

	putchar('\n');
	chart_write_legend(&page->layout, page->marks, &legend);
	print_wrapped(page, buffer_text(&legend));
	if (page->is_overview)
		print_wrapped(page,
		              "Name a CGROUP for all its events, or choose others with --event.");
	print_gaps(page, window);
	for (size_t i = 0; i < page->reasons.reasons.count; i++) {
		_cleanup_free_ char *line = reason_list_format(&page->reasons, i);

		print_wrapped(page, line ?: "out of memory");
	}
	for (size_t i = 0; i < page->set->answer.notes.count; i++)
		print_wrapped(page, page->set->answer.notes.items[i]);
}

int chart_page_print(const struct series_set *set, const struct invocation *invocation,
                     const struct time_window *window)
{
	_cleanup_(chart_page_deinit) struct chart_page page = {
		.set = set,
		.width = screen_width(),
		.is_overview = set->owners.count > OWNERS_IN_DETAIL_MAX,
		.rows_max = invocation->limit > 0 ? invocation->limit : ROWS_DEFAULT,
	};

	if (choose_rows(&page, &invocation->events) < 0)
		return output_failure("out of memory");
	page.label_width = find_label_width(&page);
	page.chart_height = page.n_rows <= TALL_CHARTS_MAX ? TALL_CHART_HEIGHT : 1;
	page.layout =
		chart_layout_for(set, chart_width(page.width, page.label_width), !is_locale_utf8());
	print_paragraph(&page, "%s, in steps of %s",
	                timestamp_format_range(set->answer.from_ns, set->answer.to_ns).text,
	                number_span((double)page.layout.column_ns).text);
	for (size_t start = 0, end = 0; start < page.n_rows; start = end) {
		while (end < page.n_rows &&
		       compare_tables(&page, page.rows[start], page.rows[end]) == 0)
			end++;
		if (print_table(&page, page.rows + start, end - start) < 0)
			return output_failure("out of memory");
	}
	print_footer(&page, window);
	return EXIT_SUCCESS;
}
