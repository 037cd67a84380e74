/*
 * A streaming JSON parser that works in place, for replies so large that building a tree would cost
 * more than the daemon took to count them. The caller asks for what it expects, and skips the rest:
 *
 *     for (json_enter_object(reader); json_next_member(reader);)
 *             if (json_at_key(reader, "value"))
 *                     known = json_read_count(reader, &value);
 *             else
 *                     json_skip_member(reader);
 *
 * A failure is recorded and ends every loop, so a caller checks once, with json_reader_finish().
 * null is accepted in place of any value: it reads as an empty object or array, and makes the
 * json_read_*() functions return false. The parser is for what pmud wrote, not for untrusted input:
 * UTF-8 is not checked, a key that is spelt with escapes matches nothing, and a key may come twice.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

enum {
	JSON_READER_DEPTH_MAX = 64
};

/* Not NUL-terminated. */
struct json_text {
	const char *data;
	size_t length;
};

struct json_reader {
	/* Never at white space, between calls. */
	const char *cursor;
	const char *end;
	/* The object or array that was entered last has had no member read yet; or it was null. */
	bool at_first;
	bool in_null;
	int failure;
	/* The last string that had escapes. */
	struct buffer scratch;
};

/* text[length] must be NUL. */
void json_reader_init(struct json_reader *reader, const char *text, size_t length);
void json_reader_deinit(struct json_reader *reader);

/* 0 if all of the text has been read, and else -EBADMSG or the first failure. */
int json_reader_finish(const struct json_reader *reader);

/* Records a failure that the caller has found. Returns false. */
bool json_reader_fail(struct json_reader *reader, int code);

void json_enter_object(struct json_reader *reader);
void json_enter_array(struct json_reader *reader);

/* Only for use by the inline functions below. */
bool json_reader_next(struct json_reader *reader, char closer);
bool json_reader_colon(struct json_reader *reader);

/* Whether there is another member, or item. If not, the object or array has been left. */
static inline bool json_next_member(struct json_reader *reader)
{
	if (reader->cursor[0] != ',' || reader->cursor[1] != '"' || reader->at_first)
		return json_reader_next(reader, '}');
	reader->cursor++;
	return true;
}

static inline bool json_next_item(struct json_reader *reader)
{
	return json_reader_next(reader, ']');
}

/*
 * Whether the member has that key. If so, its value is next. It is inlined so that the comparison
 * with a literal key is fast.
 */
static inline __attribute__((always_inline)) bool json_at_key(struct json_reader *reader,
                                                              const char *key)
{
	const char *at = reader->cursor;
	const size_t length = strlen(key);

	if ((size_t)(reader->end - at) < length + 3 || at[length + 1] != '"' ||
	    memcmp(at + 1, key, length) != 0)
		return false;
	reader->cursor = at + length + 2;
	if (at[length + 2] != ':' || at[length + 3] <= ' ')
		return json_reader_colon(reader);
	reader->cursor++;
	return true;
}

void json_skip_member(struct json_reader *reader);
void json_skip_value(struct json_reader *reader);

/* The text lasts until the next string is read. It holds no NUL. */
bool json_read_string(struct json_reader *reader, struct json_text *ret);

/* A whole number from 0 to 2^63-1. */
bool json_read_count(struct json_reader *reader, uint64_t *ret);

bool json_read_float(struct json_reader *reader, double *ret);

/* null reads as false. */
bool json_read_bool(struct json_reader *reader);

static inline bool json_text_is(struct json_text text, const char *other)
{
	return strlen(other) == text.length && memcmp(text.data, other, text.length) == 0;
}
