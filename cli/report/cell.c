#include "cli/report/cell.h"

#include "lib/base/cleanup.h"

#include <inttypes.h>
#include <math.h>

enum {
	BAR_COLUMNS = 10,
	TEMPLATE_ARGUMENTS_MAX = 24
};

void cell_add_percent(struct table *table, double fraction)
{
	if (!isfinite(fraction))
		table_add_cells(table, "");
	else if (fraction > 0 && fraction < 0.0005)
		table_add(table, "<0.1%%");
	else
		table_add(table, "%.1f%%", fraction * 100);
}

void cell_add_share(struct table *table, double part, double whole)
{
	const double fraction = whole > 0 ? part / whole : (double)NAN;

	cell_add_percent(table, fraction);
	table_add_bar(table, fraction, BAR_COLUMNS);
}

void cell_add_count(struct table *table, const json_t *row, const char *key)
{
	const bool is_given = json_is_integer(json_object_get(row, key));

	table_add(table, "%s", is_given ? member_exact(row, key).text : "");
}

static bool is_of_clock(const json_t *report)
{
	MEMBER_FOREACH(source, report, "sources")
		if (!member_is(source, "unit", "ns"))
			return false;
	return member_size(report, "sources") > 0;
}

void cell_add_samples_or_time(struct table *table, const json_t *row, const char *samples_key,
                              const char *events_key, const json_t *report)
{
	const double events = member_number(row, events_key);

	if (is_of_clock(report) && !isnan(events)) {
		table_add_cells(table, "");
		table_add(table, "%s", number_duration(events).text);
	} else {
		cell_add_count(table, row, samples_key);
		table_add_cells(table, "");
	}
}

void cell_add_mean(struct table *table, const json_t *row, const char *key)
{
	const double mean = member_number(row, key);

	if (isnan(mean))
		table_add_cells(table, "");
	else
		table_add(table, "%.1f", mean);
}

void cell_add_name(struct table *table, const json_t *row, const char *key)
{
	table_add(table, "%s", *member_string(row, key) ? member_string(row, key) : "unknown");
}

/* Returns what follows the '>' that closes the '<' at text, or NULL if there is none. */
static const char *skip_arguments(const char *text)
{
	for (size_t depth = 0; *text != '\0'; text++) {
		depth += *text == '<';
		if (*text == '>' && --depth == 0)
			return text + 1;
	}
	return NULL;
}

/* Long C++ template arguments are left out, so that the name stays visible. The JSON has them. */
static void write_symbol(struct buffer *text, const char *symbol)
{
	for (const char *at = symbol; *at != '\0';) {
		const char *end = *at == '<' && at > symbol ? skip_arguments(at) : NULL;

		if (end && end - at > TEMPLATE_ARGUMENTS_MAX) {
			buffer_puts(text, "<…>");
			at = end;
		} else {
			buffer_putc(text, *at++);
		}
	}
}

/* Returns false, and appends nothing, for the row of a file's code that is in no function. */
static bool write_name(struct buffer *text, const json_t *row)
{
	if (*member_string(row, "symbol") != '\0')
		write_symbol(text, member_string(row, "symbol"));
	else if (*member_string(row, "start") != '\0')
		buffer_printf(text, "%s+%s", basename(member_string(row, "file")),
		              member_string(row, "start"));
	else
		return false;
	if (member_bool(row, "inlined"))
		buffer_puts(text, " (inlined)");
	return true;
}

/* Only if several builds ran at the row's path. */
static void write_build(struct buffer *text, const json_t *row)
{
	if (member_integer(row, "build") == 0)
		return;
	buffer_printf(text, " (build %" PRId64, member_integer(row, "build"));
	if (*member_string(row, "buildId") != '\0')
		buffer_printf(text, ", %.8s", member_string(row, "buildId"));
	buffer_putc(text, ')');
}

void cell_write_function(struct buffer *text, const json_t *row)
{
	const char *file = member_string(row, "file");
	const bool is_named = write_name(text, row);

	if (!is_named && *file != '\0')
		buffer_printf(text, "(no symbol in %s)", basename(file));
	else if (!is_named)
		buffer_puts(text, "(not mapped)");
	write_build(text, row);
}

static void add_symbol(struct table *table, const char *symbol, int64_t distance)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	write_symbol(&text, symbol);
	if (distance > 0)
		buffer_printf(&text, "+0x%" PRIx64, distance);
	table_add(table, "%s", buffer_text(&text));
	table->failed |= text.failed;
}

void cell_add_code(struct table *table, const json_t *code)
{
	const char *symbol = member_string(code, "symbol");
	const int64_t distance = member_integer(code, "symbolOffset");

	if (*symbol != '\0')
		add_symbol(table, symbol, distance);
	else if (*member_string(code, "offset") != '\0')
		table_add(table, "%s+%s", basename(member_string(code, "file")),
		          member_string(code, "offset"));
	else
		table_add(table, "%s", member_string(code, "address"));
}

void cell_add_source(struct table *table, const json_t *code)
{
	if (*member_string(code, "source") != '\0')
		table_add(table, "%s:%" PRId64, basename(member_string(code, "source")),
		          member_integer(code, "line"));
	else
		table_add_cells(table, "");
}

void cell_add_function(struct table *table, const json_t *row)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	_cleanup_(buffer_deinit) struct buffer build = {};
	const char *file = member_string(row, "file");

	table_add(table, "%s", write_name(&name, row) ? buffer_text(&name) : "(no symbol)");
	write_build(&build, row);
	table_add(table, "%s%s", *file != '\0' ? basename(file) : "(not mapped)",
	          buffer_text(&build));
	table->failed |= name.failed || build.failed;
}

void cell_add_mispredictions(struct table *table, const json_t *row, const json_t *report)
{
	cell_add_share(table, member_number(row, "mispredictedEvents"),
	               member_number(json_object_get(report, "branches"), "mispredictedEvents"));
	cell_add_count(table, row, "mispredicted");
	cell_add_percent(table, member_number(row, "mispredictRate"));
}
