#include "lib/base/json-reader.h"

#include "lib/base/text.h"

#include <endian.h>
#include <errno.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum {
	COUNT_DIGITS_MAX = 19
};

static void move_to(struct json_reader *reader, const char *at)
{
	while (*at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
		at++;
	reader->cursor = at;
}

void json_reader_init(struct json_reader *reader, const char *text, size_t length)
{
	*reader = (struct json_reader){ .end = text + length };
	move_to(reader, text);
}

void json_reader_deinit(struct json_reader *reader)
{
	buffer_deinit(&reader->scratch);
}

int json_reader_finish(const struct json_reader *reader)
{
	if (reader->failure != 0)
		return reader->failure;
	return reader->cursor == reader->end ? 0 : -EBADMSG;
}

bool json_reader_fail(struct json_reader *reader, int code)
{
	if (reader->failure == 0)
		reader->failure = code;
	/*
	 * Every read fails at the end of the text, so no other function has to look at the failure.
	 */
	reader->cursor = reader->end;
	return false;
}

static bool expect_char(struct json_reader *reader, char expected)
{
	if (*reader->cursor != expected)
		return json_reader_fail(reader, -EBADMSG);
	move_to(reader, reader->cursor + 1);
	return true;
}

static bool skip_word(struct json_reader *reader, const char *word)
{
	const char *rest = *reader->cursor == *word ? text_after(reader->cursor, word) : NULL;

	if (rest)
		move_to(reader, rest);
	return rest != NULL;
}

/* For when the next value is not of the expected type: consumes a null, or fails. Returns false. */
static bool expect_null(struct json_reader *reader)
{
	if (!skip_word(reader, "null"))
		json_reader_fail(reader, -EBADMSG);
	return false;
}

static void enter(struct json_reader *reader, char opener)
{
	reader->at_first = true;
	reader->in_null = *reader->cursor != opener;
	if (reader->in_null)
		expect_null(reader);
	else
		expect_char(reader, opener);
}

void json_enter_object(struct json_reader *reader)
{
	enter(reader, '{');
}

void json_enter_array(struct json_reader *reader)
{
	enter(reader, '[');
}

bool json_reader_next(struct json_reader *reader, char closer)
{
	const bool at_first = reader->at_first;

	reader->at_first = false;
	if (at_first && reader->in_null)
		return false;
	if (*reader->cursor == closer)
		return !expect_char(reader, closer);
	if (!at_first && !expect_char(reader, ','))
		return false;
	return closer == ']' || *reader->cursor == '"' || json_reader_fail(reader, -EBADMSG);
}

bool json_reader_colon(struct json_reader *reader)
{
	move_to(reader, reader->cursor);
	return expect_char(reader, ':');
}

/* Loads 8 bytes with the first as the least significant, whatever the host's byte order. */
static uint64_t load_word(const char *at)
{
	uint64_t word = 0;

	memcpy(&word, at, sizeof(word));
	return le64toh(word);
}

/*
 * Returns a word with the top bit set in the first byte that is below the limit, or 0 if none is.
 * Top bits of later bytes may be set too.
 */
static uint64_t bytes_below(uint64_t word, uint8_t limit)
{
	return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

/* The first quote, backslash or control character. */
static const char *find_special(const char *at, const char *end)
{
	for (; end - at >= 8; at += 8) {
		const uint64_t word = load_word(at);
		const uint64_t found = bytes_below(word ^ EACH_BYTE('"'), 1) |
		                       bytes_below(word ^ EACH_BYTE('\\'), 1) |
		                       bytes_below(word, ' ');

		if (found != 0)
			return at + __builtin_ctzll(found) / 8;
	}
	while (*at != '"' && *at != '\\' && (uint8_t)*at >= ' ')
		at++;
	return at;
}

/* The number in an escape of the form \uXXXX, or 0. */
static uint32_t code_unit(const char *at)
{
	char digits[5] = {};
	uint64_t unit = 0;

	if (!text_after(at, "\\u") || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
		return 0;
	memcpy(digits, at + 2, 4);
	return text_to_u64(digits, 16, &unit) == 0 ? (uint32_t)unit : 0;
}

static void append_utf8(struct buffer *out, uint32_t point)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	uint32_t more = (uint32_t)((point >= 0x80) + (point >= 0x800) + (point >= 0x10000));

	buffer_putc(out, (char)(leads[more] | point >> 6 * more));
	while (more-- > 0)
		buffer_putc(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

/* Returns what follows the escape, or NULL if there is no valid one. */
static const char *unescape(struct buffer *out, const char *at)
{
	static const char letters[] = "\"\\/bfnrt";
	static const char meanings[] = "\"\\/\b\f\n\r\t";
	const char *letter = at[0] == '\\' && at[1] != '\0' ? strchr(letters, at[1]) : NULL;

	if (letter) {
		buffer_putc(out, meanings[letter - letters]);
		return at + 2;
	}

	const uint32_t unit = code_unit(at);

	if (unit == 0)
		return NULL;
	if (unit < 0xd800 || unit > 0xdfff) {
		append_utf8(out, unit);
		return at + 6;
	}

	const uint32_t low = code_unit(at + 6);

	if (unit > 0xdbff || low < 0xdc00 || low > 0xdfff)
		return NULL;
	append_utf8(out, 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00));
	return at + 12;
}

static bool read_escaped(struct json_reader *reader, const char *at, struct json_text *ret)
{
	struct buffer *out = &reader->scratch;

	buffer_clear(out);
	while (at && *at != '"') {
		const char *special = find_special(at, reader->end);

		buffer_append(out, at, (size_t)(special - at));
		at = *special == '"' ? special : unescape(out, special);
	}
	if (!at || out->failed)
		return json_reader_fail(reader, at ? -ENOMEM : -EBADMSG);
	*ret = (struct json_text){ out->data, out->length };
	move_to(reader, at + 1);
	return true;
}

bool json_read_string(struct json_reader *reader, struct json_text *ret)
{
	if (*reader->cursor != '"')
		return expect_null(reader);

	const char *start = reader->cursor + 1;
	const char *special = find_special(start, reader->end);

	if (*special != '"')
		return read_escaped(reader, start, ret);
	*ret = (struct json_text){ start, (size_t)(special - start) };
	move_to(reader, special + 1);
	return true;
}

static bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

/* How many digits the word starts with. */
static size_t leading_digits(uint64_t word)
{
	const uint64_t others =
		((word + EACH_BYTE(0x7f - '9')) | (word - EACH_BYTE('0'))) & EACH_BYTE(0x80);

	return others != 0 ? (size_t)__builtin_ctzll(others) / 8 : 8;
}

/*
 * The number that the word's first length digits (1 to 8) spell. Combines adjacent digits into
 * pairs, the pairs into groups of four, and those into the result.
 */
static uint64_t value_of_digits(uint64_t word, size_t length)
{
	word = (word & EACH_BYTE(0x0f)) << 8 * (8 - length);
	word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
	word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
	return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

bool json_read_count(struct json_reader *reader, uint64_t *ret)
{
	static const uint64_t tens[] = { 1,      10,      100,      1000,     10000,
		                         100000, 1000000, 10000000, 100000000 };
	const char *at = reader->cursor;
	uint64_t count = 0;

	if (!is_digit(*at))
		return expect_null(reader);
	while (reader->end - at >= 8 && is_digit(*at)) {
		const uint64_t word = load_word(at);
		const size_t length = leading_digits(word);

		count = count * tens[length] + value_of_digits(word, length);
		at += length;
	}
	for (; is_digit(*at); at++)
		count = count * 10 + (uint64_t)(*at - '0');

	if (at - reader->cursor > COUNT_DIGITS_MAX || count > INT64_MAX)
		return json_reader_fail(reader, -EBADMSG);
	*ret = count;
	move_to(reader, at);
	return true;
}

/* Where the number ends, or NULL if there is none. */
static const char *find_number_end(const char *at)
{
	at += *at == '-';
	if (!is_digit(*at))
		return NULL;
	while (is_digit(*at) || *at == '.' || *at == 'e' || *at == 'E' || *at == '+' || *at == '-')
		at++;
	return at;
}

bool json_read_float(struct json_reader *reader, double *ret)
{
	const char *end = find_number_end(reader->cursor);
	const char *parsed = NULL;

	if (!end)
		return expect_null(reader);
	if (text_to_double(reader->cursor, &parsed, ret) < 0 || parsed != end)
		return json_reader_fail(reader, -EBADMSG);
	move_to(reader, end);
	return true;
}

bool json_read_bool(struct json_reader *reader)
{
	return skip_word(reader, "true") || (!skip_word(reader, "false") && expect_null(reader));
}

static void skip_key(struct json_reader *reader)
{
	struct json_text key;

	if (json_read_string(reader, &key))
		expect_char(reader, ':');
}

static void skip(struct json_reader *reader, uint32_t depth)
{
	const char first = *reader->cursor;
	const char *number_end = find_number_end(reader->cursor);
	struct json_text text;

	if (number_end) {
		move_to(reader, number_end);
	} else if (first == '"') {
		json_read_string(reader, &text);
	} else if (first != '{' && first != '[') {
		json_read_bool(reader);
	} else if (depth == JSON_READER_DEPTH_MAX) {
		json_reader_fail(reader, -EBADMSG);
	} else {
		for (enter(reader, first); json_reader_next(reader, first == '{' ? '}' : ']');) {
			if (first == '{')
				skip_key(reader);
			skip(reader, depth + 1);
		}
	}
}

void json_skip_value(struct json_reader *reader)
{
	skip(reader, 0);
}

void json_skip_member(struct json_reader *reader)
{
	skip_key(reader);
	skip(reader, 0);
}
