#include "cli/diff/diff-printer.h"

#include "cli/common/cgroup-label.h"
#include "cli/common/output.h"
#include "cli/diff/report-tables.h"
#include "cli/history/series-set.h"
#include "cli/report/cell.h"
#include "cli/report/section.h"
#include "lib/base/timestamp.h"
#include "lib/client/counter-state.h"

static const char *const side_titles[N_SIDES] = { "Before", "After" };

static const json_t *side_of(const json_t *diff, enum diff_side side)
{
	return json_object_get(diff, diff_side_names[side]);
}

/* "+12%", "-50%" or "3.5x". Empty if there is no ratio. */
static struct number_text format_ratio(double before, double after)
{
	const double ratio = after / before;
	struct number_text out = {};

	if (!(before > 0) || !(after >= 0))
		return out;
	if (ratio >= 2)
		snprintf(out.text, sizeof(out.text), "%.24sx", number_short(ratio).text);
	else
		snprintf(out.text, sizeof(out.text), "%+.0f%%", (ratio - 1) * 100);
	return out;
}

/* Events per second. A clock's are a part of one CPU. */
static struct number_text format_rate(const json_t *diff, double rate)
{
	return series_format_value(member_string(side_of(diff, SIDE_AFTER), "unit"), false,
	                           (struct series_point){ .value = rate });
}

static bool is_of_time_blocked(const json_t *diff)
{
	return member_is(side_of(diff, SIDE_AFTER), "event", "offcpu-time");
}

static bool is_of_clock(const json_t *diff)
{
	return member_is(side_of(diff, SIDE_AFTER), "unit", "ns");
}

/* Appends the side's time, or else the name of its file, and for how long it was measured. */
static void write_when(struct buffer *out, const json_t *side)
{
	if (member_integer(side, "toNs") > 0)
		buffer_puts(out, timestamp_format_range((uint64_t)member_integer(side, "fromNs"),
		                                        (uint64_t)member_integer(side, "toNs"))
		                         .text);
	else
		buffer_puts(out, member_string(side, "name"));
	if (member_integer(side, "durationNs") > 0)
		buffer_printf(out, " (%s)", number_span(member_number(side, "durationNs")).text);
}

static void print_sampled_side(const json_t *diff, enum diff_side which)
{
	_cleanup_(buffer_deinit) struct buffer line = {};
	const json_t *side = side_of(diff, which);

	write_when(&line, side);
	buffer_printf(&line, ": %s", member_count_of(side, "samples", "sample").text);
	if (*member_string(side, "event") != '\0')
		buffer_printf(&line, " of %s", member_string(side, "event"));
	if (isfinite(member_number(side, "meanLatency")))
		buffer_printf(&line, ", %.1f cycles on average",
		              member_number(side, "meanLatency"));
	output_line(stdout, "%-6s  %s", side_titles[which], buffer_text(&line));
}

static void print_work(const json_t *diff)
{
	const double before = member_number(side_of(diff, SIDE_BEFORE), "rate");
	const double after = member_number(side_of(diff, SIDE_AFTER), "rate");
	const struct number_text ratio = format_ratio(before, after);
	const char *unit = is_of_clock(diff) ? "of a CPU" : "events a second";

	if (is_of_time_blocked(diff))
		printf("\nThreads blocked, on average: %.2f, then %.2f.\n", before / NS_PER_S,
		       after / NS_PER_S);
	else if (member_is(diff, "work", "same"))
		printf("\nNo clear change in the amount of work: %s %s, then %s.\n",
		       format_rate(diff, before).text, unit, format_rate(diff, after).text);
	else if (*member_string(diff, "work") != '\0')
		printf("\n%s work: from %s to %s %s%s%s%s.\n", after > before ? "More" : "Less",
		       format_rate(diff, before).text, format_rate(diff, after).text, unit,
		       *ratio.text ? " (" : "", ratio.text, *ratio.text ? ")" : "");
}

/* Rates that are far apart are not about equal, even if the samples are too few to be sure. */
static const char *rate_sign(const json_t *row)
{
	const double before = member_number(row, "beforeRate");
	const double after = member_number(row, "afterRate");

	if (!member_is(row, "work", "same"))
		return "->";
	return before > 2 * after || after > 2 * before ? "?>" : "~=";
}

/* Four cells: the change of the share in points, the two shares, and the two rates. */
static void add_figures(const struct report_view *view, struct table *table, const json_t *row)
{
	const double before = member_number(row, "before");
	const double after = member_number(row, "after");

	if (isfinite(after - before))
		table_add(table, "%+.1f", (after - before) * 100);
	else
		table_add_cells(table, "");
	cell_add_percent(table, before);
	cell_add_percent(table, after);
	if (*member_string(row, "work") != '\0')
		table_add(table, "%s %s %s",
		          format_rate(view->report, member_number(row, "beforeRate")).text,
		          rate_sign(row),
		          format_rate(view->report, member_number(row, "afterRate")).text);
	else
		table_add_cells(table, "");
}

static void add_sampled_row(const struct report_view *view, struct table *table, const json_t *row)
{
	add_figures(view, table, row);
	if (json_object_get(row, "name"))
		table_add_pair(table, member_string(row, "name"), "%s", "");
	else
		cell_add_function(table, row);
}

/* Whether the row says nothing that the table of functions has not said. */
static bool repeats_function(const json_t *diff, const json_t *total)
{
	MEMBER_FOREACH(row, diff, "symbols")
		if (member_is(row, "symbol", member_string(total, "symbol")) &&
		    fabs(member_number(row, "before") - member_number(total, "before")) < 0.01 &&
		    fabs(member_number(row, "after") - member_number(total, "after")) < 0.01)
			return true;
	return false;
}

static const char *rate_heading(const json_t *diff)
{
	if (is_of_time_blocked(diff))
		return "OF A THREAD";
	return is_of_clock(diff) ? "OF A CPU" : "PER SECOND";
}

static void print_sampled_table(struct report_view *view, const char *key, const char *title,
                                const char *heading)
{
	_cleanup_json_ json_t *rows = json_array();
	char headings[96];

	snprintf(headings, sizeof(headings), "POINTS\tBEFORE\tAFTER\t%s\t%s\tFILE",
	         rate_heading(view->report), heading);
	MEMBER_FOREACH(row, view->report, key)
		if ((!text_equal(key, "totals") || !repeats_function(view->report, row)) &&
		    json_array_append(rows, row) < 0)
			view->status = output_failure("out of memory");
	section_print_rows(
		view, &(struct report_section){ key, title, "rrrrss", headings, add_sampled_row },
		rows);
}

static void print_notes(const json_t *diff)
{
	MEMBER_FOREACH(note, diff, "notes")
		output_line(stdout, "%s", json_string_value(note));
}

int diff_print_samples(enum sample_kind kind, const json_t *diff)
{
	struct report_view view = { diff, .width = table_screen_width() };
	const double detectable = member_number(diff, "detectable");
	size_t n_rows = 0;

	print_sampled_side(diff, SIDE_BEFORE);
	print_sampled_side(diff, SIDE_AFTER);
	print_work(diff);
	for (const struct compared_table *table = compared_tables; table->key; table++) {
		if (!compared_table_is_for(table, kind))
			continue;
		print_sampled_table(&view, table->key, table->title, table->heading);
		n_rows += member_size(diff, table->key);
	}
	print_sampled_table(&view, "rates", "Other functions whose rate changed", "FUNCTION");
	putchar('\n');
	if (!isfinite(detectable))
		puts("There are too few samples to compare shares; choose longer ranges.");
	else
		printf("%s share changed by more than sampling noise. A new function shows from "
		       "%.1f%%.\n",
		       n_rows > 0 ? "No other" : "No", detectable * 100);
	print_notes(diff);
	return view.status;
}

static struct number_text format_mean(const json_t *row, const char *key, const char *state_key)
{
	struct series_point point = { .value = member_number(row, key) };
	struct number_text out = { "absent" };

	if (*member_string(row, state_key) == '\0')
		return out;
	while ((int)point.state + 1 < N_COUNTER_STATES &&
	       !member_is(row, state_key, pmud_state_name(point.state)))
		point.state++;
	if (isfinite(point.value) || counter_state_is_complete(point.state))
		return series_format_value(member_string(row, "unit"),
		                           json_object_get(row, "metric"), point);
	snprintf(out.text, sizeof(out.text), "%s", pmud_state_name(point.state));
	return out;
}

static void add_counter_row(const struct report_view *view, struct table *table, const json_t *row)
{
	const bool is_metric = json_object_get(row, "metric");
	_cleanup_free_ char *label = cgroup_label_of_object(row);

	table_add(table, "%s",
	          format_ratio(member_number(row, "before"), member_number(row, "after")).text);
	table_add(table, "%s", format_mean(row, "before", "beforeState").text);
	table_add(table, "%s", format_mean(row, "after", "afterState").text);
	table_add(table, "%s%s", member_string(row, is_metric ? "metric" : "event"),
	          series_format_unit(member_string(row, "unit"), is_metric).text);
	table_add(table, "%s", member_string(row, "profile"));
	table_add_name(table, label ?: "", false);
	table->failed |= !label;
}

int diff_print_counters(const json_t *diff)
{
	static const char headings[] = "CHANGE\tBEFORE\tAFTER\tNAME\tPROFILE\tCGROUP";
	static const struct report_section sections[] = {
		{ "counters", "Changed", "rrrlls", headings, add_counter_row },
		{ "unsure", "Cannot be judged: too few intervals, or a burst", "rrrlls", headings,
		  add_counter_row },
	};
	struct report_view view = { diff, .width = table_screen_width() };
	const bool has_rows = member_size(diff, "counters") + member_size(diff, "unsure") > 0;

	for (enum diff_side side = 0; side < N_SIDES; side++) {
		_cleanup_(buffer_deinit) struct buffer line = {};

		write_when(&line, side_of(diff, side));
		output_line(stdout, "%-6s  %s: %s", side_titles[side], buffer_text(&line),
		            member_count_of(side_of(diff, side), "intervals", "interval").text);
	}
	section_print(&view, &sections[0]);
	section_print(&view, &sections[1]);
	if (!has_rows || member_integer(diff, "unchanged") > 0)
		printf("\n%s changed by more than it varies between intervals (%s series).\n",
		       has_rows ? "Nothing else" : "Nothing", member_exact(diff, "unchanged").text);
	print_notes(diff);
	return view.status;
}
