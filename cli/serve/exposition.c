#include "cli/serve/exposition.h"

#include "lib/base/array.h"
#include "lib/base/decimal.h"

#include <stdio.h>

enum {
	/* Enough room for a line's value, suffix and punctuation. */
	LINE_EXTRA = 96,
	SECOND_PLACES = 9,
	RATIO_PLACES = 6,
	RATIO_UNITS = 1000000,
};

void exposition_put_label_text(struct buffer *out, const char *name, struct json_text value)
{
	char *cursor = buffer_room(out, strlen(name) + 2 * value.length + sizeof(",=\"\""));

	if (!cursor)
		return;
	*cursor++ = ',';
	cursor = stpcpy(cursor, name);
	*cursor++ = '=';
	*cursor++ = '"';
	for (size_t i = 0; i < value.length; i++) {
		const char byte = value.data[i];

		if (byte == '"' || byte == '\\' || byte == '\n')
			*cursor++ = '\\';
		*cursor++ = (char)(byte == '\n' ? 'n' : byte);
	}
	*cursor++ = '"';
	buffer_commit(out, cursor);
}

void exposition_put_label(struct buffer *out, const char *name, const char *value)
{
	exposition_put_label_text(out, name, (struct json_text){ value, strlen(value) });
}

void exposition_put_label_number(struct buffer *out, const char *name, uint64_t value)
{
	char digits[DECIMAL_DIGITS_MAX];
	struct decimal decimal;

	decimal_init(&decimal, value);
	decimal_put(digits, &decimal);
	exposition_put_label_text(out, name, (struct json_text){ digits, decimal.length });
}

struct label_text exposition_labels(struct exposition *out, const struct buffer *labels)
{
	if (labels->failed)
		out->body.failed = true;
	return (struct label_text){ labels->data, labels->length };
}

void exposition_begin_family(struct exposition *out, const struct metric_family *family)
{
	out->family = family;
	out->name_length = strlen(family->name);
	out->has_metadata = false;
}

void exposition_write_metadata(struct exposition *out)
{
	const struct metric_family *family = out->family;

	buffer_printf(&out->body.pending, "# HELP %s %s\n# TYPE %s %s\n", family->name,
	              family->help, family->name, family->type);
	out->has_metadata = true;
}

/* Writes a line up to its value, and returns where the value goes. NULL if memory runs out. */
static char *begin_line(struct exposition *out, const struct series_name *name)
{
	const struct metric_family *family = out->family;
	size_t length = 0;

	if (!out->has_metadata)
		exposition_write_metadata(out);
	for (size_t i = 0; i < ARRAY_SIZE(name->parts); i++)
		length += name->parts[i].length;

	char *cursor = buffer_room(&out->body.pending, out->name_length + length + LINE_EXTRA);

	if (!cursor)
		return NULL;
	cursor = mempcpy(cursor, family->name, out->name_length);
	if (name->suffix)
		cursor = stpcpy(cursor, name->suffix);
	if (length > 0) {
		char *first_comma = cursor;

		for (size_t i = 0; i < ARRAY_SIZE(name->parts); i++)
			if (name->parts[i].length > 0)
				cursor =
					mempcpy(cursor, name->parts[i].data, name->parts[i].length);
		*first_comma = '{';
		*cursor++ = '}';
	}
	*cursor++ = ' ';
	return cursor;
}

static void end_line(struct exposition *out, char *cursor)
{
	*cursor++ = '\n';
	buffer_commit(&out->body.pending, cursor);
	response_body_flush_if_full(&out->body);
}

/* Writes number / 10^places exactly, without trailing zeros. */
static void write_fixed(struct exposition *out, const struct series_name *name, uint64_t number,
                        size_t places)
{
	char *cursor = begin_line(out, name);
	struct decimal decimal;

	if (!cursor)
		return;
	/* A fast path: two thirds of all values are 1. */
	if (number < 10 && places == 0) {
		*cursor = (char)('0' + number);
		end_line(out, cursor + 1);
		return;
	}
	for (; places > 0 && number % 10 == 0; places--)
		number /= 10;
	decimal_init(&decimal, number);
	if (places >= decimal.length) {
		const size_t zeros = places - decimal.length + 1;

		cursor = (char *)memset(cursor, '0', zeros) + zeros;
	}
	cursor = decimal_put(cursor, &decimal);
	if (places > 0) {
		memmove(cursor - places + 1, cursor - places, places);
		*(cursor++ - places) = '.';
	}
	end_line(out, cursor);
}

void exposition_count(struct exposition *out, const struct series_name *name, uint64_t count)
{
	write_fixed(out, name, count, 0);
}

void exposition_seconds(struct exposition *out, const struct series_name *name, uint64_t ns)
{
	write_fixed(out, name, ns, SECOND_PLACES);
}

void exposition_ratio(struct exposition *out, const struct series_name *name, uint64_t part,
                      uint64_t whole)
{
	if (part >= whole) {
		write_fixed(out, name, 1, 0);
		return;
	}

	/*
	 * A ratio strictly between 0 and 1 must not be rounded to 0 or 1, which would mean "never"
	 * and "always".
	 */
	const uint64_t units = (uint64_t)((double)part / (double)whole * RATIO_UNITS + 0.5);

	write_fixed(out, name, MIN(MAX(units, (uint64_t)(part > 0)), RATIO_UNITS - 1),
	            RATIO_PLACES);
}

void exposition_float(struct exposition *out, const struct series_name *name, double number)
{
	char *cursor = begin_line(out, name);

	if (cursor)
		end_line(out, cursor + snprintf(cursor, LINE_EXTRA / 2, "%.15g", number));
}
