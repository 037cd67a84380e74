#include "cli/topdown/print.h"

#include "cli/common/cgroup-label.h"
#include "cli/common/output.h"
#include "cli/report/cell.h"
#include "cli/report/section.h"
#include "lib/base/cleanup.h"

#include <sys/param.h>

enum {
	INDENT_COLUMNS = 2,
	LEVELS_MAX = 16,
	BAR_COLUMNS = 10,
	TEXT_COLUMNS = 78
};

static const char *verdict_of(const json_t *result, const json_t *node)
{
	if (member_is(result, "bottleneck", member_string(node, "name")))
		return "the bottleneck";
	if (isnan(member_number(node, "value")))
		return "not measured";
	return member_bool(node, "flagged") ? "above threshold" : "";
}

static void add_node(struct table *table, const json_t *result, const json_t *node)
{
	const int depth = (int)MIN(MAX(member_integer(node, "level"), 1), LEVELS_MAX) - 1;
	const double value = member_number(node, "value");
	const char *note = member_string(node, isnan(value) ? "reason" : "unsound");

	table_add(table, "%*s%s", depth * INDENT_COLUMNS, "", member_string(node, "name"));
	table_add_with_note(table, "", *note != '\0' ? note : NULL);
	cell_add_percent(table, value);
	table_add_bar(table, value, BAR_COLUMNS);
	table_add(table, "%s", member_string(node, "of"));
	table_add(table, "%s", verdict_of(result, node));
}

static int print_nodes(const json_t *result)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "llrlll", .indent = "  " };

	table_add_cells(&table, "NODE\t\tSHARE\t\tOF\t");
	MEMBER_FOREACH(node, result, "nodes")
		add_node(&table, result, node);

	const int status = table_print(&table, true);

	table_print_notes(&table);
	return status;
}

static void print_bottleneck(const json_t *result)
{
	MEMBER_FOREACH(node, result, "nodes") {
		if (!member_is(result, "bottleneck", member_string(node, "name")))
			continue;
		putchar('\n');
		output_line(stdout, "The bottleneck is %s, with %.1f%% of the %s.",
		            member_string(node, "name"), 100 * member_number(node, "value"),
		            member_string(node, "of"));
		output_paragraph("  ", member_string(node, "description"), TEXT_COLUMNS);
		return;
	}
	puts("\nNo node is above its threshold: the pipeline has no one bottleneck.");
}

static void add_place(const struct report_view *view, struct table *table, const json_t *row)
{
	cell_add_share(table, member_number(row, "share"), 1);
	cell_add_count(table, row, "samples");
	cell_add_source(table, row);
	cell_add_function(table, row);
}

static int print_location(const json_t *location)
{
	static const struct report_section sections[] = {
		{ "symbols", "Functions", "rlrsss", "SHARE\t\tSAMPLES\tLINE\tFUNCTION\tFILE",
		  add_place },
		{ "lines", "Lines", "rlrsss", "SHARE\t\tSAMPLES\tLINE\tFUNCTION\tFILE", add_place },
	};
	struct report_view view = { .report = location, .width = table_screen_width() };

	putchar('\n');
	output_line(stdout,
	            "Where, by %s of %s:", member_count_of(location, "samples", "sample").text,
	            member_string(location, "event"));
	section_print(&view, &sections[0]);
	section_print(&view, &sections[1]);
	return view.status;
}

int topdown_print(const json_t *result)
{
	const json_t *location = json_object_get(result, "location");
	_cleanup_free_ char *label = cgroup_label_of_object(result);

	if (!label)
		return output_failure("out of memory");
	output_line(stdout, "Top-down of %s on %s", label, member_string(result, "cpu"));

	int status = print_nodes(result);

	print_bottleneck(result);
	if (status == EXIT_SUCCESS && json_is_object(location))
		status = print_location(location);
	if (member_size(result, "notes") > 0)
		putchar('\n');
	MEMBER_FOREACH(note, result, "notes")
		output_line(stdout, "%s", json_string_value(note));
	return status;
}
