#include "table.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "output.h"

#include <locale.h>
#include <stdarg.h>
#include <wchar.h>

enum {
	COLUMNS_MAX = 16,
	COLUMN_GAP = 2
};

void table_deinit(struct table *table)
{
	text_list_deinit(&table->cells);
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

void table_add_cells(struct table *table, const char *cells)
{
	do {
		const size_t length = strcspn(cells, "\t");

		table_add(table, "%.*s", (int)length, cells);
		cells += length;
	} while (*cells++ != '\0');
}

static int width_of(const char *text)
{
	int width = 0;

	while (*text != '\0') {
		uint32_t point = 0;
		const size_t length = escape_decode_utf8(text, &point);
		const int columns = wcwidth((wchar_t)point);

		width += columns < 0 ? 1 : columns;
		text += MAX(length, 1);
	}
	return width;
}

static void print_row(const struct table *table, char *const *cells, const int *widths,
                      size_t n_columns)
{
	int pending = 0;

	fputs(table->indent ? table->indent : "", stdout);
	for (size_t i = 0; i < n_columns; i++) {
		const int padding = widths[i] - width_of(cells[i]);
		const bool right = table->alignment[i] == 'r';

		if (widths[i] == 0)
			continue;
		pending += right ? padding : 0;
		if (*cells[i] != '\0') {
			printf("%*s%s", pending, "", cells[i]);
			pending = 0;
		}
		pending += (right ? 0 : padding) + COLUMN_GAP;
	}
	putchar('\n');
}

int table_print(const struct table *table, bool has_heading)
{
	const size_t n_columns = MIN(strlen(table->alignment), COLUMNS_MAX);
	const struct text_list *cells = &table->cells;
	int widths[COLUMNS_MAX] = {};

	if (table->failed)
		return output_failure("out of memory");

	/* The text is UTF-8 whatever the user's locale is, and wcwidth() has to know. */
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	if (utf8)
		uselocale(utf8);
	for (size_t i = cells->count; i-- > 0;) {
		int *width = &widths[i % n_columns];

		if (*width > 0 || i >= n_columns || !has_heading)
			*width = MAX(*width, width_of(cells->items[i]));
	}
	for (size_t i = 0; i + n_columns <= cells->count; i += n_columns)
		print_row(table, &cells->items[i], widths, n_columns);

	uselocale(LC_GLOBAL_LOCALE);
	if (utf8)
		freelocale(utf8);
	return EXIT_SUCCESS;
}
