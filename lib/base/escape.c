#include "lib/base/escape.h"

#include "lib/base/cleanup.h"

#include <stdio.h>
#include <string.h>

static const char hex_digits[] = "0123456789ABCDEF";

size_t escape_decode_utf8(const char *text, uint32_t *ret)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	if (bytes[0] < 0x80) {
		*ret = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	const size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t point = bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3fU);
	}
	if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	*ret = point;
	return length;
}

/* The byte that an escape at the start of text stands for, or 0. */
static uint8_t escaped_byte(const char *text)
{
	if (text[0] != '%' || text[1] == '\0' || text[2] == '\0')
		return 0;

	const char *high = strchr(hex_digits, text[1]);
	const char *low = strchr(hex_digits, text[2]);

	if (!high || !low)
		return 0;

	const uint8_t byte = (uint8_t)((high - hex_digits) << 4 | (low - hex_digits));

	return byte == '/' ? 0 : byte;
}

/* Controls, line separators, and the marks that reorder the text around them. */
static bool is_terminal_control(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static void escape(struct buffer *out, const char *text, bool printable)
{
	const char *plain = text;

	while (*text != '\0') {
		uint32_t point = 0;
		const size_t length = escape_decode_utf8(text, &point);

		if (length > 0 &&
		    (printable ? !is_terminal_control(point) : escaped_byte(text) == 0)) {
			text += length;
			continue;
		}

		/*
		 * Escapes one byte. Any continuation bytes after it are then invalid UTF-8, so the
		 * next iterations escape them too.
		 */
		const uint8_t byte = (uint8_t)*text;
		const char escaped[] = { '%', hex_digits[byte >> 4], hex_digits[byte & 0xf] };

		buffer_append(out, plain, (size_t)(text - plain));
		buffer_append(out, escaped, sizeof(escaped));
		plain = ++text;
	}
	buffer_puts(out, plain);
}

void escape_path(struct buffer *out, const char *path)
{
	escape(out, path, false);
}

struct path_label escape_path_label(const char *path)
{
	_cleanup_(buffer_deinit) struct buffer escaped = {};
	struct path_label label;

	escape_path(&escaped, path);
	snprintf(label.text, sizeof(label.text), "%s",
	         escaped.failed ? path : buffer_text(&escaped));
	return label;
}

void escape_printable(struct buffer *out, const char *text)
{
	escape(out, text, true);
}

void escape_undo(char *text)
{
	char *out = text;

	while (*text != '\0') {
		const uint8_t byte = escaped_byte(text);

		if (byte != 0) {
			*out++ = (char)byte;
			text += 3;
		} else {
			*out++ = *text++;
		}
	}
	*out = '\0';
}
