#include "cli/report/text.h"

#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/common/readings.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

#include <inttypes.h>
#include <math.h>

enum {
	BAR_COLUMNS = 10,
	TEMPLATE_ARGUMENTS_MAX = 24
};

double member_number(const json_t *object, const char *key)
{
	const json_t *number = json_object_get(object, key);

	return json_is_number(number) ? json_number_value(number) : (double)NAN;
}

void cell_percent(struct table *table, double fraction)
{
	if (!isfinite(fraction))
		table_add(table, "%s", "");
	else if (fraction > 0 && fraction < 0.0005)
		table_add(table, "<0.1%%");
	else
		table_add(table, "%.1f%%", fraction * 100);
}

void cell_share(struct table *table, double part, double whole)
{
	const double fraction = whole > 0 ? part / whole : (double)NAN;

	cell_percent(table, fraction);
	table_add_bar(table, fraction, BAR_COLUMNS);
}

void cell_count(struct table *table, const json_t *row, const char *key)
{
	table_add(table, "%s",
	          json_is_integer(json_object_get(row, key))
	                  ? number_exact((uint64_t)member_integer(row, key)).text
	                  : "");
}

void cell_mean(struct table *table, const json_t *row, const char *key)
{
	const double mean = member_number(row, key);

	if (isnan(mean))
		table_add(table, "%s", "");
	else
		table_add(table, "%.1f", mean);
}

void cell_name(struct table *table, const json_t *row, const char *key)
{
	table_add(table, "%s", *member_string(row, key) ? member_string(row, key) : "unknown");
}

/* Just past the bracket that closes the one at text, or NULL. */
static const char *skip_arguments(const char *text)
{
	for (size_t depth = 0; *text != '\0'; text++) {
		depth += *text == '<';
		if (*text == '>' && --depth == 0)
			return text + 1;
	}
	return NULL;
}

/* Long template arguments would crowd out the function's own name. The JSON has them. */
static void cell_symbol(struct table *table, const char *symbol, int64_t distance)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	for (const char *at = symbol; *at != '\0';) {
		const char *end = *at == '<' && at > symbol ? skip_arguments(at) : NULL;

		if (end && end - at > TEMPLATE_ARGUMENTS_MAX) {
			buffer_puts(&text, "<…>");
			at = end;
		} else {
			buffer_putc(&text, *at++);
		}
	}
	if (distance > 0)
		buffer_printf(&text, "+0x%" PRIx64, distance);
	table_add(table, "%s", buffer_text(&text));
	table->failed |= text.failed;
}

void cell_code(struct table *table, const json_t *code)
{
	const char *symbol = member_string(code, "symbol");
	const int64_t distance = member_integer(code, "symbolOffset");

	if (*symbol != '\0')
		cell_symbol(table, symbol, distance);
	else if (*member_string(code, "offset") != '\0')
		table_add(table, "%s+%s", basename(member_string(code, "file")),
		          member_string(code, "offset"));
	else
		table_add(table, "%s", member_string(code, "address"));
}

void cell_source(struct table *table, const json_t *code)
{
	if (*member_string(code, "source") != '\0')
		table_add(table, "%s:%" PRId64, basename(member_string(code, "source")),
		          member_integer(code, "line"));
	else
		table_add(table, "%s", "");
}

static int64_t omitted_from(const json_t *report, const char *key)
{
	const json_t *omitted = json_object_get(report, "omitted");

	for (size_t i = 0; i < json_array_size(omitted); i++)
		if (text_equal(member_string(json_array_get(omitted, i), "table"), key))
			return member_integer(json_array_get(omitted, i), "rows");
	return 0;
}

void section_add_headings(const struct section *section, const json_t *report, struct table *table)
{
	const char *latency = strstr(section->headings, "LATENCY");
	char headings[128];

	if (!latency || !report_memory_times_only_misses(report)) {
		table_add_cells(table, section->headings);
		return;
	}
	snprintf(headings, sizeof(headings), "%.*sMISS %s", (int)(latency - section->headings),
	         section->headings, latency);
	table_add_cells(table, headings);
}

void page_print_rows(struct page *page, const struct section *section, const json_t *rows)
{
	_cleanup_(table_deinit) struct table table = { .alignment = section->alignment,
		                                       .indent = "  ",
		                                       .width = page->width };
	const size_t count = json_array_size(rows);
	const int64_t omitted = section->key ? omitted_from(page->report, section->key) : 0;

	if (count == 0 || page->status != EXIT_SUCCESS)
		return;
	if (section->title && omitted > 0)
		printf("\n%s (%zu of %s)\n", section->title, count,
		       number_exact(count + (uint64_t)omitted).text);
	else if (section->title)
		printf("\n%s\n", section->title);
	section_add_headings(section, page->report, &table);
	for (size_t i = 0; i < count; i++)
		section->add_row(page, &table, json_array_get(rows, i));
	page->status = table_print(&table, true);
}

void page_print_section(struct page *page, const struct section *section)
{
	page_print_rows(page, section, json_object_get(page->report, section->key));
}

static void add_function_names(struct table *table, const json_t *row)
{
	const char *symbol = member_string(row, "symbol");
	const char *file = member_string(row, "file");

	cell_symbol(table, *symbol != '\0' ? symbol : "(no symbol)", 0);
	table_add(table, "%s", *file != '\0' ? basename(file) : "(not mapped)");
}

static void add_function(const struct page *page, struct table *table, const json_t *row)
{
	cell_share(table, member_number(row, "events"), page->events);
	cell_percent(table, member_number(row, "totalEvents") / page->events);
	cell_count(table, row, "samples");
	cell_mean(table, row, "meanLatency");
	add_function_names(table, row);
}

static void add_total(const struct page *page, struct table *table, const json_t *row)
{
	cell_share(table, member_number(row, "totalEvents"), page->events);
	cell_percent(table, member_number(row, "events") / page->events);
	cell_count(table, row, "totalSamples");
	add_function_names(table, row);
}

const struct section functions_section = {
	"symbols",    "Functions", "rlrrrss", "SELF\t\tTOTAL\tSAMPLES\tLATENCY\tFUNCTION\tFILE",
	add_function,
};

static bool has_callers(const json_t *totals)
{
	for (size_t i = 0; i < json_array_size(totals); i++)
		if (member_integer(json_array_get(totals, i), "totalSamples") !=
		    member_integer(json_array_get(totals, i), "samples"))
			return true;
	return false;
}

static void print_stacks(struct page *page)
{
	static const struct section totals = {
		"totals",  "Functions with all that they called",
		"rlrrss",  "TOTAL\t\tSELF\tSAMPLES\tFUNCTION\tFILE",
		add_total,
	};

	page_print_section(page, &functions_section);
	if (has_callers(json_object_get(page->report, totals.key)))
		page_print_section(page, &totals);
}

static void print_head(const char *title, const json_t *report)
{
	const json_t *sources = json_object_get(report, "sources");
	/* The daemon knows only how many samples the whole host has lost. */
	const bool is_bound =
		member_integer(report, "fromNs") > 0 && member_integer(report, "lost") > 0;

	output_line(stdout, "%s of %s: %s, %s%s lost", title, member_string(report, "name"),
	            number_of((uint64_t)member_integer(report, "samples"), "sample").text,
	            is_bound ? "at most " : "",
	            json_is_null(json_object_get(report, "lost"))
	                    ? "some"
	                    : number_exact((uint64_t)member_integer(report, "lost")).text);
	if (member_integer(report, "fromNs") > 0)
		printf("  from %s to %s\n",
		       readings_time_of_day(member_integer(report, "fromNs")).text,
		       readings_time_of_day(member_integer(report, "toNs")).text);
	if (member_integer(report, "cgroups") > 1)
		printf("  in %" PRId64 " cgroups\n", member_integer(report, "cgroups"));
	if (*member_string(report, "cpu") != '\0')
		output_line(stdout, "  on %s", member_string(report, "cpu"));
	for (size_t i = 0; i < json_array_size(sources); i++) {
		const json_t *source = json_array_get(sources, i);

		output_line(stdout, "  made from %s: %s for %s event%s",
		            member_string(source, "event"),
		            number_of((uint64_t)member_integer(source, "samples"), "sample").text,
		            number_short(member_number(source, "events")).text,
		            member_number(source, "events") == 1 ? "" : "s");
		if (*member_string(source, "fallback") != '\0')
			output_line(stdout, "    %s", member_string(source, "fallback"));
	}
}

int report_text_print(enum sample_kind kind, const json_t *report)
{
	static const struct {
		const char *title;
		void (*print)(struct page *page);
	} kinds[N_SAMPLE_KINDS] = {
		[SAMPLE_MEMORY] = { "Memory accesses", report_memory_print },
		[SAMPLE_BRANCHES] = { "Branches", report_branches_print },
		[SAMPLE_STACKS] = { "Stacks", print_stacks },
	};
	struct page page = { report, table_screen_width(), member_number(report, "events"),
		             EXIT_SUCCESS };
	const json_t *notes = json_object_get(report, "notes");

	print_head(kinds[kind].title, report);
	kinds[kind].print(&page);
	if (json_array_size(notes) > 0)
		putchar('\n');
	for (size_t i = 0; i < json_array_size(notes); i++)
		if (json_is_string(json_array_get(notes, i)))
			output_line(stdout, "%s", json_string_value(json_array_get(notes, i)));
	return page.status;
}
