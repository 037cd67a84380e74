#include "cli/common/table.h"

#include "cli/common/output.h"
#include "cli/common/reason.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"

#include <locale.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <wchar.h>

enum {
	COLUMN_GAP = 2,
	SHORTENED_WIDTH_MIN = 12,
	/*
	 * The widest 's' column if table.width is 0. Otherwise one long name would pad every row.
	 */
	SHORTENED_WIDTH_MAX = 80,
	/*
	 * The widest cell that widens a 'w' column. It is enough for the cgroup of a Kubernetes
	 * container.
	 */
	WHOLE_WIDTH_MAX = 200
};

void table_deinit(struct table *table)
{
	text_list_deinit(&table->cells);
	text_list_deinit(&table->notes);
}

void table_clear(struct table *table)
{
	text_list_deinit(&table->cells);
	table->cells = (struct text_list){};
}

void table_add(struct table *table, const char *format, ...)
{
	_cleanup_(buffer_deinit) struct buffer printable = {};
	_cleanup_free_ char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = text_vformat(format, arguments);
	va_end(arguments);
	if (text)
		escape_printable(&printable, text);
	if (!text || printable.failed ||
	    text_list_add(&table->cells, "%s", buffer_text(&printable)) < 0)
		table->failed = true;
}

void table_add_with_note(struct table *table, const char *text, const char *note)
{
	const size_t max = table->notes_max > 0 ? table->notes_max : SIZE_MAX;
	const int index = note ? reason_add_once(&table->notes, note, max) : -ENOSPC;

	table->failed |= index == -ENOMEM;
	if (index < 0)
		table_add(table, "%s", text);
	else
		table_add(table, "%s [%d]", text, index + 1);
}

void table_add_name(struct table *table, const char *name, bool gone)
{
	const int length = (int)strlen(name);
	const bool ends_in_space = length > 0 && name[length - 1] == ' ';

	table_add(table, "%.*s%s%s", length - ends_in_space, name, ends_in_space ? "%20" : "",
	          gone ? " (gone)" : "");
}

void table_add_cells(struct table *table, const char *cells)
{
	do {
		const size_t length = strcspn(cells, "\t");

		table_add(table, "%.*s", (int)length, cells);
		cells += length;
	} while (*cells++ != '\0');
}

void table_add_bar(struct table *table, double fraction, int columns)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	_cleanup_(buffer_deinit) struct buffer bar = {};
	const int length = fraction > 0 ? MAX((int)(MIN(fraction, 1) * columns * 8 + 0.5), 1) : 0;

	for (int i = 0; i < length / 8; i++)
		buffer_puts(&bar, "█");
	table_add(table, "%s%s", buffer_text(&bar), eighths[length % 8]);
	table->failed |= bar.failed;
}

int table_screen_width(void)
{
	const char *given = getenv("COLUMNS");
	struct winsize size = {};
	uint64_t columns = 0;

	if (given && text_to_u64(given, 10, &columns) >= 0)
		return (int)MIN(columns, UINT16_MAX);
	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 ? 0 : size.ws_col;
}

/* Steps over one character, and returns its width. */
static int next_character(const char **text)
{
	uint32_t point = 0;
	const size_t length = escape_decode_utf8(*text, &point);
	const int columns = wcwidth((wchar_t)point);

	*text += MAX(length, 1);
	return columns < 0 ? 1 : columns;
}

static int width_of(const char *text)
{
	int width = 0;

	while (*text != '\0')
		width += next_character(&text);
	return width;
}

static bool is_ascii(const struct text_list *cells)
{
	for (size_t i = 0; i < cells->count; i++)
		for (const char *at = cells->items[i]; *at != '\0'; at++)
			if ((uint8_t)*at >= 0x80)
				return false;
	return true;
}

/* Cuts out the middle, since a symbol starts with its namespace and ends with its offset. */
static void print_shortened(const char *text, int width, FILE *out)
{
	const char *head_end = text;
	const char *tail = text;
	int tail_width = width_of(text);
	int head_width = 0;

	while (head_width < (width - 2) / 2)
		head_width += next_character(&head_end);
	while (head_width + 1 + tail_width > width && *tail != '\0')
		tail_width -= next_character(&tail);
	fprintf(out, "%.*s…%s%*s", (int)(head_end - text), text, tail,
	        width - head_width - 1 - tail_width, "");
}

/*
 * Narrows the widest 's' column, one step at a time, until the table fits. The first 's' column
 * counts as two thirds of its width, so it keeps more than the others.
 */
static void fit_widths(const struct table *table, int *widths, size_t n_columns)
{
	int total = (table->indent ? width_of(table->indent) : 0) - COLUMN_GAP;

	for (size_t i = 0; i < n_columns; i++) {
		if (table->alignment[i] == 's' && table->width == 0)
			widths[i] = MIN(widths[i], SHORTENED_WIDTH_MAX);
		total += widths[i] > 0 ? widths[i] + COLUMN_GAP : 0;
	}
	for (; table->width > 0 && total > table->width; total--) {
		const size_t first = strcspn(table->alignment, "s");
		int *widest = NULL;
		int most = 0;

		for (size_t i = first; i < n_columns; i++) {
			const int weight = i == first ? widths[i] * 2 / 3 : widths[i];

			if (table->alignment[i] == 's' && widths[i] > SHORTENED_WIDTH_MIN &&
			    weight >= most) {
				widest = &widths[i];
				most = weight;
			}
		}
		if (!widest)
			return;
		--*widest;
	}
}

static void print_row(const struct table *table, char *const *cells, const int *widths,
                      size_t n_columns, FILE *out)
{
	/* Spaces are written only once text follows them, so that no line ends in any. */
	int pending = 0;

	fputs(table->indent ? table->indent : "", out);
	for (size_t i = 0; i < n_columns; i++) {
		const int spare = widths[i] - width_of(cells[i]);
		const int padding = table->alignment[i] == 'w' ? MAX(spare, 0) : spare;
		const bool right = table->alignment[i] == 'r';

		if (widths[i] == 0)
			continue;
		if (padding < 0) {
			fprintf(out, "%*s", pending, "");
			print_shortened(cells[i], widths[i], out);
			pending = COLUMN_GAP;
			continue;
		}
		pending += right ? padding : 0;
		if (*cells[i] != '\0') {
			fprintf(out, "%*s%s", pending, "", cells[i]);
			pending = 0;
		}
		pending += (right ? 0 : padding) + COLUMN_GAP;
	}
	fputc('\n', out);
}

int table_write(const struct table *table, bool has_heading, FILE *out)
{
	const size_t n_columns = strlen(table->alignment);
	const struct text_list *cells = &table->cells;
	_cleanup_free_ int *widths = calloc(n_columns, sizeof(*widths));

	if (table->failed || !widths)
		return -ENOMEM;

	/*
	 * The text is UTF-8 whatever the user's locale is, so wcwidth() needs a UTF-8 locale. That
	 * is slow to load, and ASCII does without.
	 */
	locale_t utf8 = is_ascii(cells) ? NULL : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	if (utf8)
		uselocale(utf8);
	/* Bottom up, so that a heading counts only if its column has other text. */
	for (size_t i = cells->count; i-- > 0;) {
		int *width = &widths[i % n_columns];
		const int cell_width = width_of(cells->items[i]);
		const bool overflows =
			table->alignment[i % n_columns] == 'w' && cell_width > WHOLE_WIDTH_MAX;

		if (*width > 0 || i >= n_columns || !has_heading)
			*width = MAX(*width, overflows ? 1 : cell_width);
	}
	fit_widths(table, widths, n_columns);
	for (size_t i = 0; i + n_columns <= cells->count; i += n_columns)
		print_row(table, &cells->items[i], widths, n_columns, out);

	uselocale(LC_GLOBAL_LOCALE);
	if (utf8)
		freelocale(utf8);
	return 0;
}

int table_print(const struct table *table, bool has_heading)
{
	return table_write(table, has_heading, stdout) < 0 ? output_failure("out of memory")
	                                                   : EXIT_SUCCESS;
}

void table_print_notes(struct table *table)
{
	for (; table_has_new_notes(table); table->n_notes_printed++)
		output_line(stdout, "%s[%zu] %s", table->indent ?: "", table->n_notes_printed + 1,
		            table->notes.items[table->n_notes_printed]);
}
