#include "cli/serve/exposition.h"

#include "lib/base/array.h"
#include "lib/base/decimal.h"
#include "lib/base/hash.h"

#include <stdio.h>

enum {
	/* Enough room for a value, and for its newline. */
	VALUE_SIZE = 48,
	SECOND_PLACES = 9,
	RATIO_PLACES = 6,
	RATIO_UNITS = 1000000,
};

void exposition_init(struct exposition *out, struct kept_parts *kept)
{
	*out = (struct exposition){ .kept = kept };
	response_body_init(&out->body, true);
}

void exposition_deinit(struct exposition *out)
{
	response_body_deinit(&out->body);
	buffer_deinit(&out->head);
}

int exposition_finish(struct exposition *out)
{
	const int r = response_body_finish(&out->body);

	kept_parts_prune(out->kept, &out->body);
	return r;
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
		out->body.failed = true;
	return (struct label_text){ labels->data, labels->length };
}

void exposition_begin_family(struct exposition *out, const struct metric_family *family)
{
	out->family = family;
	out->has_metadata = false;
	buffer_clear(&out->head);
	buffer_puts(&out->head, family->name);
	out->name_length = out->head.length;
	out->body.failed |= out->head.failed;
}

/* Writes the family's HELP and TYPE lines. */
static void write_metadata(struct exposition *out)
{
	const struct metric_family *family = out->family;
	const char *const texts[] = { "# HELP ", family->name, " ", family->help, "\n",
		                      "# TYPE ", family->name, " ", family->type, "\n" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		buffer_puts(&out->body.pending, texts[i]);
	out->has_metadata = true;
}

bool exposition_begin_part(struct exposition *out, uint64_t labels_hash, uint64_t values_hash)
{
	const struct hash_key key = { hash_add(labels_hash, (uintptr_t)out->family), values_hash };

	if (!out->has_metadata)
		write_metadata(out);
	return kept_parts_begin(out->kept, &out->body, key);
}

void exposition_end_part(struct exposition *out)
{
	kept_parts_end(&out->body);
}

/* Writes a line up to its value, and returns where the value goes. NULL if memory runs out. */
static char *begin_line(struct exposition *out, const struct series_name *name)
{
	struct buffer *text = &out->body.pending;
	bool has_labels = false;

	if (!out->has_metadata)
		write_metadata(out);
	buffer_puts(text, out->family->name);
	if (name->suffix)
		buffer_puts(text, name->suffix);
	for (size_t i = 0; i < ARRAY_SIZE(name->parts); i++) {
		if (name->parts[i].length == 0)
			continue;
		buffer_putc(text, has_labels ? ',' : '{');
		buffer_append(text, name->parts[i].data + 1, name->parts[i].length - 1);
		has_labels = true;
	}
	buffer_puts(text, has_labels ? EXPOSITION_END_OF_LABELS : " ");
	return buffer_room(text, VALUE_SIZE);
}

static void end_line(struct exposition *out, char *cursor)
{
	*cursor++ = '\n';
	buffer_commit(&out->body.pending, cursor);
	response_body_flush_if_full(&out->body);
}

/* Writes number / 10^places exactly, without trailing zeros, and returns the end. */
static char *put_fixed(char *cursor, uint64_t number, size_t places)
{
	char digits[VALUE_SIZE];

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
	return cursor;
}

void exposition_count(struct exposition *out, const struct series_name *name, uint64_t count)
{
	char *cursor = begin_line(out, name);

	if (cursor)
		end_line(out, decimal_write(cursor, count));
}

void exposition_seconds(struct exposition *out, const struct series_name *name, uint64_t ns)
{
	char *cursor = begin_line(out, name);

	if (cursor)
		end_line(out, put_fixed(cursor, ns, SECOND_PLACES));
}

void exposition_float(struct exposition *out, const struct series_name *name, double number)
{
	char *cursor = begin_line(out, name);

	if (cursor)
		end_line(out, cursor + snprintf(cursor, VALUE_SIZE, "%.15g", number));
}

void exposition_set_common_labels(struct exposition *out, struct label_text first,
                                  struct label_text second)
{
	struct buffer *head = &out->head;

	head->length = out->name_length;

	char *start = buffer_room(head, first.length + second.length + EXPOSITION_BLOCK_SIZE);
	char *cursor = start;

	if (!start) {
		out->body.failed = true;
		head->length = 0;
		return;
	}
	if (first.length > 0)
		cursor = mempcpy(cursor, first.data, first.length);
	if (second.length > 0)
		cursor = mempcpy(cursor, second.data, second.length);
	*start = '{';
	buffer_commit(head, cursor);
}

/* Copies whole blocks, which is faster than a call of memcpy(), and so may write past the end. */
static inline char *put_blocks(char *cursor, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i += EXPOSITION_BLOCK_SIZE)
		memcpy(cursor + i, text + i, EXPOSITION_BLOCK_SIZE);
	return cursor + length;
}

/* As begin_line(). */
static inline char *begin_common_line(struct exposition *out, struct label_text tail)
{
	if (!out->has_metadata)
		write_metadata(out);

	char *cursor = buffer_room(&out->body.pending, out->head.length + tail.length + VALUE_SIZE);

	if (!cursor)
		return NULL;
	cursor = put_blocks(cursor, out->head.data, out->head.length);
	return put_blocks(cursor, tail.data, tail.length);
}

void exposition_common_count(struct exposition *out, struct label_text tail, uint64_t count)
{
	char *cursor = begin_common_line(out, tail);

	if (cursor)
		end_line(out, decimal_write(cursor, count));
}

void exposition_common_seconds(struct exposition *out, struct label_text tail, uint64_t ns)
{
	char *cursor = begin_common_line(out, tail);

	if (cursor)
		end_line(out, put_fixed(cursor, ns, SECOND_PLACES));
}

void exposition_common_ratio(struct exposition *out, struct label_text tail, uint64_t part,
                             uint64_t whole)
{
	if (part >= whole) {
		exposition_common_count(out, tail, 1);
		return;
	}

	/*
	 * A ratio strictly between 0 and 1 must not be rounded to 0 or 1, which would mean "never"
	 * and "always".
	 */
	const uint64_t nearest = (uint64_t)((double)part / (double)whole * RATIO_UNITS + 0.5);
	const uint64_t units = MIN(MAX(nearest, (uint64_t)(part > 0)), RATIO_UNITS - 1);
	char *cursor = begin_common_line(out, tail);

	if (cursor)
		end_line(out, put_fixed(cursor, units, RATIO_PLACES));
}
