#include "cli/serve/exposition.h"

#include "lib/base/array.h"
#include "lib/base/decimal.h"

#include <stdio.h>

enum {
	/* More than a value, a suffix and the punctuation can take. */
	LINE_EXTRA = 96,
	SECOND_PLACES = 9,
	SHARE_PLACES = 6,
	SHARE_UNITS = 1000000,
};

void label_write(struct buffer *out, const char *name, struct json_text value)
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

void label_write_string(struct buffer *out, const char *name, const char *value)
{
	label_write(out, name, (struct json_text){ value, strlen(value) });
}

void exposition_begin(struct exposition *out, const struct metric_family *family)
{
	out->family = family;
	out->name_length = strlen(family->name);
	out->announced = false;
}

static void announce(struct exposition *out)
{
	const struct metric_family *family = out->family;
	const char *const words[] = { "# HELP ",    family->name, " ",
		                      family->help, "\n# TYPE ",  family->name,
		                      " ",          family->type, "\n" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		buffer_puts(&out->body.pending, words[i]);
	out->announced = true;
}

/* Returns where the value goes, or NULL. */
static char *begin_line(struct exposition *out, const struct series_name *name)
{
	size_t length = 0;

	if (!out->announced)
		announce(out);
	for (size_t i = 0; i < ARRAY_SIZE(name->parts); i++)
		length += name->parts[i].length;

	char *cursor = buffer_room(&out->body.pending, out->name_length + length + LINE_EXTRA);

	if (!cursor)
		return NULL;
	cursor = mempcpy(cursor, out->family->name, out->name_length);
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

/* Writes number / 10^places exactly, without the zeros at its end. */
static void write_fixed(struct exposition *out, const struct series_name *name, uint64_t number,
                        size_t places)
{
	char *cursor = begin_line(out, name);
	struct decimal decimal;

	if (!cursor)
		return;
	/* Two thirds of the values are a 1. */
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

void exposition_share(struct exposition *out, const struct series_name *name, uint64_t part,
                      uint64_t whole)
{
	if (part >= whole) {
		write_fixed(out, name, 1, 0);
		return;
	}

	/* Rounding must not make "nearly always" or "hardly ever" read as always or never. */
	const uint64_t units = (uint64_t)((double)part / (double)whole * SHARE_UNITS + 0.5);

	write_fixed(out, name, MIN(MAX(units, (uint64_t)(part > 0)), SHARE_UNITS - 1),
	            SHARE_PLACES);
}

void exposition_float(struct exposition *out, const struct series_name *name, double number)
{
	char *cursor = begin_line(out, name);

	if (cursor)
		end_line(out, cursor + snprintf(cursor, LINE_EXTRA / 2, "%.15g", number));
}
