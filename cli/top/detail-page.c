#include "cli/top/detail-page.h"

#include "cli/common/output.h"
#include "cli/report/cell.h"
#include "cli/report/memory.h"
#include "cli/report/unwinding.h"
#include "cli/top/advice.h"
#include "cli/top/rate-format.h"
#include "lib/base/array.h"

enum {
	OVERVIEW_ROWS_MIN = 3,
	/* Three titles, their headings, the lines between them, and one note. */
	OVERVIEW_FRAME_LINES = 9,
	/* What the other columns of the counters' table need. */
	COUNTERS_WIDTH = 64,
};

/* One table of one report. */
struct page_table {
	const char *title;
	enum sample_kind kind;
	/* The text for a report that has samples, but no rows for this table. */
	const char *if_empty;
	struct report_section section;
};

/*
 * Wraps at spaces where there are any. It measures in bytes, since text never takes more columns
 * than it has bytes.
 */
static void write_wrapped(const struct page_writer *writer, const char *prefix, const char *text)
{
	const int indent = (int)strlen(prefix);
	const size_t room = (size_t)MAX(writer->width - indent, 8);

	for (; *text != '\0'; prefix = "") {
		size_t length = strnlen(text, room + 1);
		const char *space = length > room ? memrchr(text, ' ', length) : NULL;

		length = space ? (size_t)(space - text) : MIN(length, room);
		while (length > 1 && (text[length] & 0xc0) == 0x80)
			length--;
		output_line(writer->out, "%-*s%.*s", indent, prefix, (int)length, text);
		text += length + strspn(text + length, " ");
	}
}

/* Every message reaches the page through this, so that none advises what top cannot do. */
static void write_message(const struct page_writer *writer, const char *prefix, const char *text)
{
	_cleanup_(buffer_deinit) struct buffer message = {};

	advice_remove(&message, text);
	write_wrapped(writer, prefix, message.failed ? "out of memory" : buffer_text(&message));
}

static void write_paragraph(const struct page_writer *writer, const char *text)
{
	write_message(writer, "  ", text);
}

static void write_table(struct page_writer *writer, struct table *table)
{
	table->indent = "  ";
	table->width = writer->width;
	if (table_write(table, true, writer->out) < 0)
		writer->failed = true;
}

static void add_counter(const struct page_writer *writer, struct table *table,
                        const struct rate_cell *cell)
{

	_cleanup_(buffer_deinit) struct buffer state = {};
	const uint64_t now = writer->model->tick;

	rate_format_state(&state, cell, now);
	table_add(table, "%s", cell->column->heading);
	table_add(table, "%s", rate_format_value(cell, now).text);
	table_add(table, "%s",
	          rate_format_history(cell, now, MAX(writer->width - COUNTERS_WIDTH, 8)).text);
	if (cell->reason && cell->tick == now)
		table_add_with_note(table, pmud_state_name(cell->state), cell->reason);
	else
		table_add(table, "%s", buffer_text(&state));
}

static void write_row(struct page_writer *writer, struct table *table,
                      const struct rate_table *rates, const struct rate_row *row)
{
	output_line(writer->out, "Counters of profile %s%s", rates->profile,
	            row->gone ? " (gone)" : "");
	table_clear(table);
	table_add_cells(table, "NAME\tNOW\tHISTORY\tSTATE");
	for (size_t i = 0; i < rates->n_columns; i++)
		if (rate_row_cell(row, rates->columns[i]))
			add_counter(writer, table, rate_row_cell(row, rates->columns[i]));
	write_table(writer, table);
}

static void write_counters(struct page_writer *writer)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "srls" };
	size_t n_written = 0;

	for (size_t i = 0; i < writer->model->n_tables; i++) {
		const struct rate_table *rates = &writer->model->tables[i];
		const struct rate_row *row = rate_table_row(rates, writer->name);

		if (!row || rates->of_devices != writer->is_device)
			continue;
		if (n_written++ > 0)
			fputc('\n', writer->out);
		write_row(writer, &table, rates, row);
	}
	for (size_t i = 0; i < table.notes.count; i++) {
		_cleanup_free_ char *note = text_format("[%zu] %s", i + 1, table.notes.items[i]);

		write_paragraph(writer, note ? note : "out of memory");
	}
	if (n_written == 0)
		fputs("Counters\n  It is not counted itself, or has been removed.\n", writer->out);
}

static void write_notes(const struct page_writer *writer, const json_t *report)
{
	MEMBER_FOREACH(source, report, "sources")
		write_paragraph(writer, member_string(source, "fallback"));
	MEMBER_FOREACH(note, report, "notes")
		write_paragraph(writer, json_string_value(note) ?: "");
}

static void write_title(const struct page_writer *writer, const char *title, const json_t *report)
{
	_cleanup_(buffer_deinit) struct buffer line = {};
	const char *source = member_string(report, "source");
	const int64_t lost = member_integer(report, "lost");

	buffer_printf(&line, "%s: %s of ", title,
	              member_count_of(report, "samples", "sample").text);
	/* The part after the comma says how the samples were taken. */
	buffer_append(&line, source, writer->is_brief ? strcspn(source, ",") : strlen(source));
	/* Old samples are kept in long windows, which may reach well beyond the span. */
	if (writer->fetcher->until_ns > 0)
		buffer_printf(&line, ", %s to %s",
		              number_time_of_day(member_integer(report, "fromNs")).text,
		              number_time_of_day(member_integer(report, "toNs")).text);
	if (lost > 0)
		buffer_printf(&line, ", at most %s lost", number_exact((uint64_t)lost).text);
	if (writer->is_brief && member_size(report, "notes") > 0)
		buffer_puts(&line, "; its page has notes");
	output_line(writer->out, "%s", buffer_text(&line));
}

/* Writes which memory accesses the report's tables cover. */
static void write_scope(struct page_writer *writer, const json_t *report)
{
	_cleanup_(buffer_deinit) struct buffer scope = {};

	memory_scope_describe(report, &scope);
	writer->failed |= scope.failed;
	write_paragraph(writer, buffer_text(&scope));
}

/* A table of levels that would only say "unknown, 100%" has nothing to show. */
static bool has_rows(const struct page_table *spec, const json_t *rows)
{
	if (text_equal(spec->section.key, "levels") && json_array_size(rows) == 1)
		return *member_string(json_array_get(rows, 0), "level") != '\0';
	return json_array_size(rows) > 0;
}

static void write_report_table(struct page_writer *writer, const struct page_table *spec)
{
	const struct fetched_report *fetched = &writer->fetcher->reports[spec->kind];
	const char *error = fetched->error.message;
	const json_t *report = fetched->json;
	const json_t *rows = json_object_get(report, spec->section.key);
	const struct report_view view = { report, .events = member_number(report, "events") };
	const int brief_rows = MAX((writer->height - OVERVIEW_FRAME_LINES) / 3, OVERVIEW_ROWS_MIN);
	const size_t rows_max = writer->is_brief ? (size_t)brief_rows : SIZE_MAX;
	_cleanup_(table_deinit) struct table table = { .alignment = spec->section.alignment };

	if (!report) {
		output_line(writer->out, "%s", spec->title);
		write_paragraph(writer, *error != '\0' ? error : "Waiting for the report.");
		return;
	}

	write_title(writer, spec->title, report);
	if (!writer->is_brief)
		unwinding_print(writer->out, report);
	if (memory_scope_operation(report) && !writer->is_brief)
		write_scope(writer, report);
	if (has_rows(spec, rows)) {
		section_add_headings(&spec->section, report, &table);
		for (size_t i = 0; i < MIN(json_array_size(rows), rows_max); i++)
			spec->section.add_row(&view, &table, json_array_get(rows, i));
		write_table(writer, &table);
	} else if (member_integer(report, "samples") > 0) {
		write_paragraph(writer, spec->if_empty);
	} else {
		write_paragraph(writer, "Nothing was sampled in this span; w changes it.");
	}
	if (!writer->is_brief) {
		fputc('\n', writer->out);
		write_notes(writer, report);
	}
}

/* Without [Stacks], samples of another kind also give functions. The title names the event. */
static void write_functions(struct page_writer *writer)
{
	const struct fetched_report *reports = writer->fetcher->reports;
	struct page_table spec = { "Hottest functions", SAMPLE_STACKS,
		                   "The samples name no function.", section_functions };

	for (enum sample_kind kind = 0; kind < N_FETCHED_KINDS; kind++)
		if (!reports[SAMPLE_STACKS].json && reports[kind].json)
			spec.kind = kind;

	const char *operations = memory_scope_operation(reports[spec.kind].json);
	char title[64];

	if (operations) {
		snprintf(title, sizeof(title), "%s, by %s", spec.title, operations);
		spec.title = title;
	}
	write_report_table(writer, &spec);
}

static void add_misprediction(const struct report_view *view, struct table *table,
                              const json_t *row)
{
	cell_add_mispredictions(table, row, view->report);
	cell_add_code(table, json_object_get(row, "from"));
	cell_add_source(table, json_object_get(row, "from"));
}

static void write_memory(struct page_writer *writer)
{
	const struct page_table spec = {
		"Memory levels",
		SAMPLE_MEMORY,
		"These samples do not say where the data was; that takes PEBS or IBS.",
		memory_levels_section,
	};

	write_report_table(writer, &spec);
}

static void write_mispredictions(struct page_writer *writer)
{
	static const struct page_table spec = {
		"Mispredictions",
		SAMPLE_BRANCHES,
		"No sampled branch is marked as mispredicted.",
		{ "mispredictions", NULL, "rlrrss", "SHARE\t\tMISSES\tRATE\tBRANCH\tSOURCE",
		  add_misprediction },
	};

	write_report_table(writer, &spec);
}

/* The length of "  1. " or "  - " at the start of a line, or 0. */
static size_t bullet_length(const char *line)
{
	const size_t end = strspn(line, " 0123456789");

	return end > 0 && (text_after(line + end, ". ") || text_after(line, "  - ")) ? end + 2 : 0;
}

/* A line of "pmuctl why", which has wrapped none. */
static void write_why_line(const struct page_writer *writer, const char *line)
{
	const char *command = text_after(line + strspn(line, " "), "$ ");
	const char *failure = text_after(line, "pmuctl: ");
	const size_t n_bullet = bullet_length(line);
	char bullet[16];

	snprintf(bullet, sizeof(bullet), "%.*s", (int)n_bullet, line);
	if (command)
		write_wrapped(writer, "     ", advice_for_command(command) ?: "");
	else if (failure)
		write_paragraph(writer, failure);
	else if (n_bullet > 0 || (*line != ' ' && *line != '\0'))
		write_message(writer, bullet, line + n_bullet);
	else
		fprintf(writer->out, "%s\n", line);
}

static void write_why(struct page_writer *writer)
{
	const struct why_fetcher *why = writer->why;
	_cleanup_free_ char *text = strdup(buffer_text(&why->text));

	writer->failed |= why->text.failed || !text;
	if (why->fd >= 0) {
		write_paragraph(writer, "Finding out. Without a history, that takes five seconds.");
		return;
	}
	for (char *rest = text; rest && *rest != '\0';)
		write_why_line(writer, strsep(&rest, "\n"));
}

static void write_overview(struct page_writer *writer)
{
	write_functions(writer);
	fputc('\n', writer->out);
	write_memory(writer);
	fputc('\n', writer->out);
	write_mispredictions(writer);
	fputc('\n', writer->out);
	write_counters(writer);
}

int detail_page_write(struct page_writer *writer, enum detail_page page)
{
	static void (*const writers[N_PAGES])(struct page_writer *) = {
		[PAGE_OVERVIEW] = write_overview,
		[PAGE_COUNTERS] = write_counters,
		[PAGE_FUNCTIONS] = write_functions,
		[PAGE_MEMORY] = write_memory,
		[PAGE_MISPREDICTIONS] = write_mispredictions,
		[PAGE_WHY] = write_why,
	};

	writer->is_brief = page == PAGE_OVERVIEW;
	writers[page](writer);
	return writer->failed ? -ENOMEM : 0;
}
