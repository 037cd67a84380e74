#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/report/text.h"
#include "lib/base/array.h"

#include <inttypes.h>
#include <math.h>

static double all_events(const struct page *page)
{
	return member_number(json_object_get(page->report, "branches"), "events");
}

static void add_sums(const struct page *page, struct table *table, const json_t *row)
{
	cell_share(table, member_number(row, "events"), all_events(page));
	cell_count(table, row, "count");
	cell_percent(table, member_number(row, "mispredictRate"));
}

/* Within one function, or one file without symbols, the name is given only once. */
static void add_pair(struct table *table, const json_t *first, const json_t *second)
{
	const bool is_named = *member_string(second, "symbol") != '\0';

	cell_code(table, first);
	if (!text_equal(member_string(first, "file"), member_string(second, "file")) ||
	    !text_equal(member_string(first, "symbol"), member_string(second, "symbol")) ||
	    (!is_named && *member_string(second, "offset") == '\0'))
		cell_code(table, second);
	else if (is_named)
		table_add(table, "+0x%" PRIx64, member_integer(second, "symbolOffset"));
	else
		table_add(table, "+%s", member_string(second, "offset"));
	cell_source(table, first);
}

static void add_ends(struct table *table, const json_t *row)
{
	add_pair(table, json_object_get(row, "from"), json_object_get(row, "to"));
}

static void add_edge(const struct page *page, struct table *table, const json_t *row)
{
	add_sums(page, table, row);
	add_ends(table, row);
}

static void add_misprediction(const struct page *page, struct table *table, const json_t *row)
{
	cell_share(table, member_number(row, "mispredictedEvents"),
	           member_number(json_object_get(page->report, "branches"), "mispredictedEvents"));
	cell_count(table, row, "mispredicted");
	cell_percent(table, member_number(row, "mispredictRate"));
	add_ends(table, row);
}

static void add_block(const struct page *page, struct table *table, const json_t *row)
{
	cell_share(table, member_number(row, "cycleShare"), 1);
	cell_count(table, row, "count");
	cell_mean(table, row, "meanCycles");
	add_pair(table, json_object_get(row, "start"), json_object_get(row, "end"));
}

static void add_type(const struct page *page, struct table *table, const json_t *row)
{
	add_sums(page, table, row);
	cell_name(table, row, "type");
}

static void add_abort(const struct page *page, struct table *table, const json_t *row)
{
	cell_count(table, row, "aborted");
	add_ends(table, row);
}

static void print_summary(const json_t *all)
{
	const double rate = member_number(all, "mispredictRate");

	printf("\n%s taken %s; ", number_exact((uint64_t)member_integer(all, "count")).text,
	       member_integer(all, "count") == 1 ? "branch" : "branches");
	if (isnan(rate))
		printf("the records do not say which were mispredicted\n");
	else
		printf("%s mispredicted, or %.3g%% when weighed by period\n",
		       number_exact((uint64_t)member_integer(all, "mispredicted")).text,
		       rate * 100);
	if (member_integer(all, "inTransaction") > 0 || member_integer(all, "aborted") > 0)
		printf("%s inside transactions, and %s aborted one\n",
		       number_exact((uint64_t)member_integer(all, "inTransaction")).text,
		       number_exact((uint64_t)member_integer(all, "aborted")).text);
}

void report_branches_print(struct page *page)
{
	static const struct section sections[] = {
		{ "edges", "Hottest branches", "rlrrsss",
		  "SHARE\t\tCOUNT\tMISSED\tFROM\tTO\tSOURCE", add_edge },
		{ "mispredictions", "Worst mispredictions", "rlrrsss",
		  "SHARE\t\tMISSES\tRATE\tFROM\tTO\tSOURCE", add_misprediction },
		{ "blocks", "Blocks between taken branches, by their cycles", "rlrrsss",
		  "SHARE\t\tCOUNT\tCYCLES\tSTART\tEND\tSOURCE", add_block },
		{ "aborts", "Transaction aborts", "rsss", "ABORTS\tFROM\tTO\tSOURCE", add_abort },
	};
	static const struct section types = { "types", "Branch types", "rlrrl",
		                              "SHARE\t\tCOUNT\tMISSED\tTYPE", add_type };
	const json_t *all = json_object_get(page->report, "branches");
	const json_t *type_rows = json_object_get(page->report, types.key);

	if (json_is_object(all))
		print_summary(all);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		page_print_section(page, &sections[i]);
	if (json_array_size(type_rows) > 1 || *member_string(json_array_get(type_rows, 0), "type"))
		page_print_section(page, &types);
	page_print_section(page, &functions_section);
}
