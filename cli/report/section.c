#include "cli/report/section.h"

#include "cli/report/cell.h"
#include "lib/base/cleanup.h"

static int64_t omitted_from(const json_t *report, const char *key)
{
	MEMBER_FOREACH(omitted, report, "omitted")
		if (member_is(omitted, "table", key))
			return member_integer(omitted, "rows");
	return 0;
}

bool section_times_only_misses(const json_t *report)
{
	return member_bool(json_object_get(report, "scope"), "missesOnly");
}

void section_add_headings(const struct report_section *section, const json_t *report,
                          struct table *table)
{
	const char *latency = strstr(section->headings, "LATENCY");
	char headings[128];

	if (!latency || !section_times_only_misses(report)) {
		table_add_cells(table, section->headings);
		return;
	}
	snprintf(headings, sizeof(headings), "%.*sMISS %s", (int)(latency - section->headings),
	         section->headings, latency);
	table_add_cells(table, headings);
}

void section_print_rows(struct report_view *view, const struct report_section *section,
                        const json_t *rows)
{
	_cleanup_(table_deinit) struct table table = { .alignment = section->alignment,
		                                       .indent = "  ",
		                                       .width = view->width };
	const size_t count = json_array_size(rows);
	const int64_t omitted = section->key ? omitted_from(view->report, section->key) : 0;

	if (count == 0 || view->status != EXIT_SUCCESS)
		return;
	if (section->title && omitted > 0)
		printf("\n%s (%zu of %s)\n", section->title, count,
		       number_exact(count + (uint64_t)omitted).text);
	else if (section->title)
		printf("\n%s\n", section->title);
	section_add_headings(section, view->report, &table);
	for (size_t i = 0; i < count; i++)
		section->add_row(view, &table, json_array_get(rows, i));
	view->status = table_print(&table, true);
}

void section_print(struct report_view *view, const struct report_section *section)
{
	section_print_rows(view, section, json_object_get(view->report, section->key));
}

static void add_function(const struct report_view *view, struct table *table, const json_t *row)
{
	cell_add_share(table, member_number(row, "events"), view->events);
	cell_add_percent(table, member_number(row, "totalEvents") / view->events);
	cell_add_samples_or_time(table, row, "samples", "events", view->report);
	cell_add_mean(table, row, "meanLatency");
	cell_add_function(table, row);
}

const struct report_section section_functions = {
	"symbols",    "Functions",
	"rlrrrrss",   "SELF\t\tTOTAL\tSAMPLES\tTIME\tLATENCY\tFUNCTION\tFILE",
	add_function,
};
