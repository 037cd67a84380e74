#include "lib/base/json-writer.h"

#include "lib/base/cleanup.h"
#include "lib/base/decimal.h"
#include "lib/base/escape.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/*
 * The buffer's last byte shows whether a comma is needed, so the writer needs no state of its own.
 */
static void begin_value(struct buffer *out, const char *key)
{
	if (out->length > 0 && out->data[out->length - 1] != '{' &&
	    out->data[out->length - 1] != '[')
		buffer_putc(out, ',');
	if (key) {
		buffer_putc(out, '"');
		buffer_puts(out, key);
		buffer_append(out, "\":", 2);
	}
}

void json_write_raw(struct buffer *out, const char *key, const char *json)
{
	begin_value(out, key);
	buffer_puts(out, json);
}

void json_begin_object(struct buffer *out, const char *key)
{
	json_write_raw(out, key, "{");
}

void json_end_object(struct buffer *out)
{
	buffer_putc(out, '}');
}

void json_begin_array(struct buffer *out, const char *key)
{
	json_write_raw(out, key, "[");
}

void json_end_array(struct buffer *out)
{
	buffer_putc(out, ']');
}

void json_write_null(struct buffer *out, const char *key)
{
	json_write_raw(out, key, "null");
}

void json_write_bool(struct buffer *out, const char *key, bool value)
{
	json_write_raw(out, key, value ? "true" : "false");
}

void json_write_string(struct buffer *out, const char *key, const char *text)
{
	const char *plain = text;

	if (!text) {
		json_write_null(out, key);
		return;
	}

	json_write_raw(out, key, "\"");
	while (*text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\')
		text++;
	while (*text != '\0') {
		uint32_t point = (uint8_t)*text;
		const size_t length = point < 0x80 ? 1 : escape_decode_utf8(text, &point);
		const bool control = point < 0x20 || (point >= 0x7f && point <= 0x9f);

		if (length > 0 && !control && point != '"' && point != '\\') {
			text += length;
			continue;
		}
		buffer_append(out, plain, (size_t)(text - plain));
		if (length == 0)
			buffer_printf(out, "%%%02" PRIX32, point);
		else if (control)
			buffer_printf(out, "\\u%04" PRIx32, point);
		else
			buffer_append(out, point == '"' ? "\\\"" : "\\\\", 2);
		text += length > 0 ? length : 1;
		plain = text;
	}
	buffer_append(out, plain, (size_t)(text - plain));
	buffer_putc(out, '"');
}

void json_write_path(struct buffer *out, const char *key, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer escaped = {};

	if (!strchr(path, '%')) {
		json_write_string(out, key, path);
		return;
	}
	escape_path(&escaped, path);
	out->failed |= escaped.failed;
	json_write_string(out, key, buffer_text(&escaped));
}

void json_write_count(struct buffer *out, const char *key, uint64_t count)
{
	struct decimal decimal = {};

	decimal_init(&decimal, count & INT64_MAX);
	begin_value(out, key);

	char *room = buffer_room(out, DECIMAL_DIGITS_MAX);

	if (room)
		buffer_commit(out, decimal_put(room, &decimal));
}

void json_write_integer(struct buffer *out, const char *key, int64_t number)
{
	begin_value(out, key);
	buffer_printf(out, "%" PRId64, number);
}

void json_write_hex(struct buffer *out, const char *key, uint64_t bits)
{
	begin_value(out, key);
	buffer_printf(out, "\"0x%" PRIx64 "\"", bits);
}

void json_write_float(struct buffer *out, const char *key, double number)
{
	char text[32];

	if (!isfinite(number)) {
		json_write_null(out, key);
		return;
	}

	/*
	 * Uses 15 digits if they parse back to the same number. No program of pmud's sets
	 * LC_NUMERIC.
	 */
	snprintf(text, sizeof(text), "%.15g", number);
	if (strtod(text, NULL) != number)
		snprintf(text, sizeof(text), "%.17g", number);
	json_write_raw(out, key, text);
	if (!strpbrk(text, ".e"))
		buffer_append(out, ".0", 2);
}
