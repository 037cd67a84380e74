/* A line is written with the newline before it, which then is part of what lines have in common. */
#include "cli/serve/exposition.h"

#include "lib/base/array.h"
#include "lib/base/decimal.h"

#include <stdio.h>

enum {
	/* Enough room for a value, and for what decimal_write() writes past it. */
	VALUE_SIZE = 48,
	SECOND_PLACES = 9,
	RATIO_PLACES = 6,
	RATIO_UNITS = 1000000,
};

void exposition_init(struct exposition *out, struct deflater *deflater)
{
	*out = (struct exposition){ .deflater = deflater };
	deflater_begin(deflater);
}

void exposition_deinit(struct exposition *out)
{
	buffer_deinit(&out->head_text);
}

static void write_text(struct exposition *out, const char *text)
{
	deflater_write(out->deflater, text, strlen(text));
}

const struct buffer *exposition_finish(struct exposition *out, uint64_t *ret_length)
{
	write_text(out, "\n");
	return out->failed ? NULL : deflater_finish(out->deflater, ret_length);
}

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
	const char *end = decimal_write(digits, value);

	exposition_put_label_text(out, name, (struct json_text){ digits, (size_t)(end - digits) });
}

struct label_text exposition_labels(struct exposition *out, const struct buffer *labels)
{
	if (labels->failed)
		out->failed = true;
	return (struct label_text){ labels->data, labels->length };
}

void exposition_begin_family(struct exposition *out, const struct metric_family *family)
{
	out->family = family;
	out->has_metadata = false;
	buffer_clear(&out->head_text);
	buffer_putc(&out->head_text, '\n');
	buffer_puts(&out->head_text, family->name);
	out->name_end = out->head_text.length;
	out->failed |= out->head_text.failed;
}

void exposition_write_metadata(struct exposition *out)
{
	const struct metric_family *family = out->family;
	const char *const texts[] = {
		"# HELP ",   family->name, " ", family->help,
		"\n# TYPE ", family->name, " ", family->type,
	};

	deflater_begin_section(out->deflater);
	if (out->has_lines)
		write_text(out, "\n");
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		write_text(out, texts[i]);
	out->has_metadata = true;
	out->has_lines = true;
}

/* Writes number / 10^places exactly, without trailing zeros, and returns the length. */
static size_t format_fixed(char value[static VALUE_SIZE], uint64_t number, size_t places)
{
	char digits[DECIMAL_DIGITS_MAX];
	char *cursor = value;

	for (; places > 0 && number % 10 == 0; places--)
		number /= 10;

	const size_t length = (size_t)(decimal_write(digits, number) - digits);

	if (places >= length)
		cursor = (char *)memset(cursor, '0', places - length + 1) + places - length + 1;
	cursor = mempcpy(cursor, digits, length);
	if (places > 0) {
		memmove(cursor - places + 1, cursor - places, places);
		*(cursor++ - places) = '.';
	}
	return (size_t)(cursor - value);
}

static void write_series(struct exposition *out, const struct series_name *name, const char *value,
                         size_t length)
{
	bool has_labels = false;

	if (!out->has_metadata)
		exposition_write_metadata(out);
	deflater_write(out->deflater, buffer_text(&out->head_text), out->name_end);
	if (name->suffix)
		write_text(out, name->suffix);
	for (size_t i = 0; i < ARRAY_SIZE(name->parts); i++) {
		if (name->parts[i].length == 0)
			continue;
		write_text(out, has_labels ? "," : "{");
		deflater_write(out->deflater, name->parts[i].data + 1, name->parts[i].length - 1);
		has_labels = true;
	}
	write_text(out, has_labels ? EXPOSITION_END_OF_LABELS : " ");
	deflater_write(out->deflater, value, length);
}

void exposition_count(struct exposition *out, const struct series_name *name, uint64_t count)
{
	char value[VALUE_SIZE];

	write_series(out, name, value, format_fixed(value, count, 0));
}

void exposition_seconds(struct exposition *out, const struct series_name *name, uint64_t ns)
{
	char value[VALUE_SIZE];

	write_series(out, name, value, format_fixed(value, ns, SECOND_PLACES));
}

void exposition_float(struct exposition *out, const struct series_name *name, double number)
{
	char value[VALUE_SIZE];

	write_series(out, name, value, (size_t)snprintf(value, sizeof(value), "%.15g", number));
}

void exposition_set_common_labels(struct exposition *out, struct label_text first,
                                  struct label_text second)
{
	struct buffer *text = &out->head_text;

	text->length = out->name_end;

	char *cursor = buffer_room(text, first.length + second.length + PHRASE_PADDING);

	if (!cursor) {
		out->failed = true;
		out->head = (struct phrase){};
		return;
	}
	if (first.length > 0)
		memcpy(cursor, first.data, first.length);
	if (second.length > 0)
		memcpy(cursor + first.length, second.data, second.length);
	*cursor = '{';
	out->head = (struct phrase){ text->data, out->name_end + first.length + second.length, 0 };
}

static void write_common(struct exposition *out, struct phrase *tail, const char *value,
                         size_t length)
{
	if (!out->has_metadata)
		exposition_write_metadata(out);
	deflater_write_line(out->deflater, &out->head, tail, value, length);
}

void exposition_common_count(struct exposition *out, struct phrase *tail, uint64_t count)
{
	char value[VALUE_SIZE];

	write_common(out, tail, value, (size_t)(decimal_write(value, count) - value));
}

void exposition_common_seconds(struct exposition *out, struct phrase *tail, uint64_t ns)
{
	char value[VALUE_SIZE];

	write_common(out, tail, value, format_fixed(value, ns, SECOND_PLACES));
}

void exposition_common_ratio(struct exposition *out, struct phrase *tail, uint64_t part,
                             uint64_t whole)
{
	char value[VALUE_SIZE];

	if (part >= whole) {
		write_common(out, tail, "1", 1);
		return;
	}

	/*
	 * A ratio strictly between 0 and 1 must not be rounded to 0 or 1, which would mean "never"
	 * and "always".
	 */
	const uint64_t nearest = (uint64_t)((double)part / (double)whole * RATIO_UNITS + 0.5);
	const uint64_t units = MIN(MAX(nearest, (uint64_t)(part > 0)), RATIO_UNITS - 1);

	write_common(out, tail, value, format_fixed(value, units, RATIO_PLACES));
}
