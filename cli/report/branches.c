/* Prints the report of branches. */
#include "cli/report/cell.h"
#include "cli/report/owners.h"
#include "cli/report/printer.h"
#include "lib/base/array.h"

#include <inttypes.h>
#include <math.h>

static void add_sums(const struct report_view *view, struct table *table, const json_t *row)
{
	cell_add_share(table, member_number(row, "events"),
	               member_number(json_object_get(view->report, "branches"), "events"));
	cell_add_count(table, row, "count");
	cell_add_percent(table, member_number(row, "mispredictRate"));
}

/*
 * Two code addresses. If both are in one function, or in one file without symbols, the second is
 * given only by its offset.
 */
static void add_pair(struct table *table, const json_t *first, const json_t *second)
{
	const bool is_named = *member_string(second, "symbol") != '\0';

	cell_add_code(table, first);
	if (!member_is(first, "file", member_string(second, "file")) ||
	    !member_is(first, "symbol", member_string(second, "symbol")) ||
	    (!is_named && *member_string(second, "offset") == '\0'))
		cell_add_code(table, second);
	else if (is_named)
		table_add(table, "+0x%" PRIx64, member_integer(second, "symbolOffset"));
	else
		table_add(table, "+%s", member_string(second, "offset"));
	cell_add_source(table, first);
}

static void add_ends(struct table *table, const json_t *row)
{
	add_pair(table, json_object_get(row, "from"), json_object_get(row, "to"));
}

static void add_edge(const struct report_view *view, struct table *table, const json_t *row)
{
	add_sums(view, table, row);
	add_ends(table, row);
}

static void add_misprediction(const struct report_view *view, struct table *table,
                              const json_t *row)
{
	cell_add_mispredictions(table, row, view->report);
	add_ends(table, row);
}

static void add_block(const struct report_view *view, struct table *table, const json_t *row)
{
	cell_add_share(table, member_number(row, "cycleShare"), 1);
	cell_add_count(table, row, "count");
	cell_add_mean(table, row, "meanCycles");
	add_pair(table, json_object_get(row, "start"), json_object_get(row, "end"));
}

static void add_type(const struct report_view *view, struct table *table, const json_t *row)
{
	add_sums(view, table, row);
	cell_add_name(table, row, "type");
}

static void add_abort(const struct report_view *view, struct table *table, const json_t *row)
{
	cell_add_count(table, row, "aborted");
	add_ends(table, row);
}

static void print_summary(const json_t *all)
{
	const double rate = member_number(all, "mispredictRate");

	printf("\n%s taken %s; ", member_exact(all, "count").text,
	       member_integer(all, "count") == 1 ? "branch" : "branches");
	if (isnan(rate))
		printf("the records do not say which were mispredicted\n");
	else
		printf("%s mispredicted, or %.3g%% when weighed by period\n",
		       member_exact(all, "mispredicted").text, rate * 100);
	if (member_integer(all, "inTransaction") > 0 || member_integer(all, "aborted") > 0)
		printf("%s inside transactions, and %s aborted one\n",
		       member_exact(all, "inTransaction").text, member_exact(all, "aborted").text);
}

static void print_branches(struct report_view *view)
{
	static const struct report_section sections[] = {
		{ "edges", "Hottest branches", "rlrrsss",
		  "SHARE\t\tCOUNT\tMISSED\tFROM\tTO\tSOURCE", add_edge },
		{ "mispredictions", "Worst mispredictions", "rlrrsss",
		  "SHARE\t\tMISSES\tRATE\tFROM\tTO\tSOURCE", add_misprediction },
		{ "blocks", "Blocks between taken branches, by their cycles", "rlrrsss",
		  "SHARE\t\tCOUNT\tCYCLES\tSTART\tEND\tSOURCE", add_block },
		{ "aborts", "Transaction aborts", "rsss", "ABORTS\tFROM\tTO\tSOURCE", add_abort },
	};
	static const struct report_section types = { "types", "Branch types", "rlrrl",
		                                     "SHARE\t\tCOUNT\tMISSED\tTYPE", add_type };
	const json_t *all = json_object_get(view->report, "branches");
	const json_t *type_rows = json_object_get(view->report, types.key);

	if (json_is_object(all))
		print_summary(all);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		section_print(view, &sections[i]);
	if (json_array_size(type_rows) > 1 || *member_string(json_array_get(type_rows, 0), "type"))
		section_print(view, &types);
	section_print(view, &section_functions);
	owners_print(view);
}

const struct report_printer branches_printer = { "Branches", print_branches };
