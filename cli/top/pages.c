#include "cli/top/pages.h"

#include "cli/common/output.h"
#include "cli/report/text.h"
#include "cli/top/figure.h"
#include "lib/base/array.h"

enum {
	OVERVIEW_ROWS_MIN = 3,
	/* Three titles, their headings, the lines between them, and one remark. */
	OVERVIEW_FRAME_LINES = 9,
	/* What the other columns of the counters' table need. */
	COUNTERS_WIDTH = 64,
};

struct writer {
	FILE *out;
	const struct subject *subject;
	int width;
	size_t rows_max;
	bool is_brief;
	/* A failure sticks. */
	bool failed;
};

struct topic {
	const char *title;
	enum sample_kind kind;
	/* For a report with samples, but none of these rows. */
	const char *excuse;
	struct section section;
};

/* Breaks at spaces where there are any. Bytes stand in for columns, which are never more. */
static void write_paragraph(const struct writer *writer, const char *text)
{
	const size_t room = (size_t)MAX(writer->width - 2, 8);

	while (*text != '\0') {
		size_t length = strnlen(text, room + 1);
		const char *space = length > room ? memrchr(text, ' ', length) : NULL;

		length = space ? (size_t)(space - text) : MIN(length, room);
		while (length > 1 && (text[length] & 0xc0) == 0x80)
			length--;
		output_line(writer->out, "  %.*s", (int)length, text);
		text += length + strspn(text + length, " ");
	}
}

static void write_table(struct writer *writer, struct table *table)
{
	table->indent = "  ";
	table->width = writer->width;
	writer->failed |= table_write(table, true, writer->out) < 0;
}

static void add_counter(struct writer *writer, struct table *table, struct text_list *reasons,
                        const struct cell *cell)
{
	_cleanup_(buffer_deinit) struct buffer heading = {};
	_cleanup_(buffer_deinit) struct buffer state = {};
	const uint64_t now = writer->subject->board->tick;
	size_t note = 0;

	figure_heading(&heading, cell->column);
	figure_explain(&state, cell, now);
	table_add(table, "%s", buffer_text(&heading));
	table_add(table, "%s", figure_text(cell, now).text);
	table_add(table, "%s",
	          figure_history(cell, now, MAX(writer->width - COUNTERS_WIDTH, 8)).text);
	if (!cell->reason || cell->tick != now) {
		table_add(table, "%s", buffer_text(&state));
		return;
	}
	while (note < reasons->count && !text_equal(reasons->items[note], cell->reason))
		note++;
	if (note == reasons->count)
		writer->failed |= text_list_add(reasons, "%s", cell->reason) < 0;
	table_add(table, "%s [%zu]", pmud_state_name(cell->state), note + 1);
}

static void write_row(struct writer *writer, const struct sheet *sheet, const struct row *row)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "srls" };
	_cleanup_(text_list_deinit) struct text_list reasons = {};

	output_line(writer->out, "Counters of profile %s%s", sheet->profile,
	            row->gone ? " (gone)" : "");
	table_add_cells(&table, "NAME\tNOW\tHISTORY\tSTATE");
	for (size_t i = 0; i < sheet->n_columns; i++)
		if (row_cell(row, sheet->columns[i]))
			add_counter(writer, &table, &reasons, row_cell(row, sheet->columns[i]));
	write_table(writer, &table);
	for (size_t i = 0; i < reasons.count; i++) {
		_cleanup_free_ char *note = text_format("[%zu] %s", i + 1, reasons.items[i]);

		write_paragraph(writer, note ? note : "out of memory");
	}
}

static void write_counters(struct writer *writer)
{
	const struct subject *subject = writer->subject;
	size_t n_written = 0;

	for (size_t i = 0; i < subject->board->n_sheets; i++) {
		const struct sheet *sheet = &subject->board->sheets[i];
		const struct row *row = sheet_row(sheet, subject->name);

		if (!row || sheet->of_devices != subject->is_device)
			continue;
		if (n_written++ > 0)
			fputc('\n', writer->out);
		write_row(writer, sheet, row);
	}
	if (n_written == 0)
		fputs("Counters\n  It is not counted itself, or has been removed.\n", writer->out);
}

static void write_remarks(const struct writer *writer, const json_t *report)
{
	const json_t *sources = json_object_get(report, "sources");
	const json_t *notes = json_object_get(report, "notes");

	for (size_t i = 0; i < json_array_size(sources); i++)
		write_paragraph(writer, member_string(json_array_get(sources, i), "fallback"));
	for (size_t i = 0; i < json_array_size(notes); i++)
		if (json_is_string(json_array_get(notes, i)))
			write_paragraph(writer, json_string_value(json_array_get(notes, i)));
}

static void write_title(const struct writer *writer, const char *title, const json_t *report)
{
	_cleanup_(buffer_deinit) struct buffer line = {};
	const char *source = member_string(report, "source");
	const int64_t lost = member_integer(report, "lost");

	buffer_printf(&line, "%s: %s of ", title,
	              number_of((uint64_t)member_integer(report, "samples"), "sample").text);
	/* What follows the comma is how they were taken. */
	buffer_append(&line, source, writer->is_brief ? strcspn(source, ",") : strlen(source));
	if (lost > 0)
		buffer_printf(&line, ", at most %s lost", number_exact((uint64_t)lost).text);
	if (writer->is_brief && json_array_size(json_object_get(report, "notes")) > 0)
		buffer_puts(&line, "; its page has notes");
	output_line(writer->out, "%s", buffer_text(&line));
}

static void write_scope(struct writer *writer, const json_t *report)
{
	_cleanup_(buffer_deinit) struct buffer scope = {};

	report_memory_describe(report, &scope);
	writer->failed |= scope.failed;
	write_paragraph(writer, buffer_text(&scope));
}

/* A table of levels that would only say "unknown, 100%" has nothing to show. */
static bool has_rows(const struct topic *topic, const json_t *rows)
{
	if (text_equal(topic->section.key, "levels") && json_array_size(rows) == 1)
		return *member_string(json_array_get(rows, 0), "level") != '\0';
	return json_array_size(rows) > 0;
}

static void write_topic(struct writer *writer, const struct topic *topic)
{
	const struct sample_report *fetched = &writer->subject->samples->reports[topic->kind];
	const json_t *report = fetched->json;
	const json_t *rows = json_object_get(report, topic->section.key);
	const struct page page = { report, .events = member_number(report, "events") };
	_cleanup_(table_deinit) struct table table = { .alignment = topic->section.alignment };

	if (!report) {
		output_line(writer->out, "%s", topic->title);
		write_paragraph(writer, fetched->refusal.message[0] != '\0'
		                                ? fetched->refusal.message
		                                : "Waiting for the report.");
		return;
	}

	write_title(writer, topic->title, report);
	if (report_memory_operations(report) && !writer->is_brief)
		write_scope(writer, report);
	if (has_rows(topic, rows)) {
		section_add_headings(&topic->section, report, &table);
		for (size_t i = 0; i < MIN(json_array_size(rows), writer->rows_max); i++)
			topic->section.add_row(&page, &table, json_array_get(rows, i));
		write_table(writer, &table);
	} else {
		write_paragraph(writer,
		                member_integer(report, "samples") > 0
		                        ? topic->excuse
		                        : "Nothing was sampled in this span; w changes it.");
	}
	if (!writer->is_brief) {
		fputc('\n', writer->out);
		write_remarks(writer, report);
	}
}

/* Without [Stacks], the other samples still tell where the code was. The title names the event. */
static void write_functions(struct writer *writer)
{
	static const enum sample_kind choices[] = { SAMPLE_MEMORY, SAMPLE_BRANCHES, SAMPLE_STACKS };
	const struct sample_report *reports = writer->subject->samples->reports;
	struct topic topic = { "Hottest functions", SAMPLE_STACKS, "The samples name no function.",
		               functions_section };

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		if (reports[choices[i]].json)
			topic.kind = choices[i];

	const char *operations = report_memory_operations(reports[topic.kind].json);
	char title[64];

	if (operations) {
		snprintf(title, sizeof(title), "%s, by %s", topic.title, operations);
		topic.title = title;
	}
	write_topic(writer, &topic);
}

static void add_misprediction(const struct page *page, struct table *table, const json_t *row)
{
	const json_t *all = json_object_get(page->report, "branches");

	cell_share(table, member_number(row, "mispredictedEvents"),
	           member_number(all, "mispredictedEvents"));
	cell_count(table, row, "mispredicted");
	cell_percent(table, member_number(row, "mispredictRate"));
	cell_code(table, json_object_get(row, "from"));
	cell_source(table, json_object_get(row, "from"));
}

static void write_memory(struct writer *writer)
{
	const struct topic topic = {
		"Memory levels",
		SAMPLE_MEMORY,
		"These samples do not say where the data was; that takes PEBS or IBS.",
		levels_section,
	};

	write_topic(writer, &topic);
}

static void write_mispredictions(struct writer *writer)
{
	static const struct topic topic = {
		"Mispredictions",
		SAMPLE_BRANCHES,
		"No sampled branch is marked as mispredicted.",
		{ "mispredictions", NULL, "rlrrss", "SHARE\t\tMISSES\tRATE\tBRANCH\tSOURCE",
		  add_misprediction },
	};

	write_topic(writer, &topic);
}

static void write_overview(struct writer *writer)
{
	write_functions(writer);
	fputc('\n', writer->out);
	write_memory(writer);
	fputc('\n', writer->out);
	write_mispredictions(writer);
	fputc('\n', writer->out);
	write_counters(writer);
}

int pages_write(FILE *out, enum page_kind kind, const struct subject *subject, int width,
                int height)
{
	static void (*const writers[PAGE_COUNT])(struct writer *) = {
		[PAGE_OVERVIEW] = write_overview,
		[PAGE_COUNTERS] = write_counters,
		[PAGE_FUNCTIONS] = write_functions,
		[PAGE_MEMORY] = write_memory,
		[PAGE_MISPREDICTIONS] = write_mispredictions,
	};
	struct writer writer = { out, subject, width, SIZE_MAX, .is_brief = kind == PAGE_OVERVIEW };

	if (writer.is_brief)
		writer.rows_max =
			(size_t)MAX((height - OVERVIEW_FRAME_LINES) / 3, OVERVIEW_ROWS_MIN);
	writers[kind](&writer);
	return writer.failed ? -ENOMEM : 0;
}
