#include "lib/base/json-writer.h"

#include "lib/base/cleanup.h"
#include "lib/base/decimal.h"
#include "lib/base/escape.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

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
	begin_value(out, key);

	char *room = buffer_room(out, DECIMAL_DIGITS_MAX);

	if (room)
		buffer_commit(out, decimal_write(room, count & INT64_MAX));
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

/* number times 10^scale, rounded to even. The number is from 10^-4 to 10^15, and scale at most 20.
 */
static uint64_t scale_exactly(double number, int scale)
{
	int exponent = 0;
	unsigned __int128 product = (uint64_t)(frexp(number, &exponent) * 0x1p53);
	const int shift = 53 - exponent;

	for (int i = 0; i < scale; i++)
		product *= 10;
	product += ((unsigned __int128)1 << (shift - 1)) - 1 + (product >> shift & 1);
	return (uint64_t)(product >> shift);
}

/*
 * Writes what json_write_float() would through printf() and strtod(), in a tenth of the time, for a
 * number from 0.001 to 10^13.
 */
static void write_common_float(struct buffer *out, double number)
{
	static const char zeros[] = "00000000000000000000";
	char text[DECIMAL_DIGITS_MAX];
	double power = 1;
	int scale = 0;

	/* These powers of ten are exact, and so dividing by one rounds as strtod() does. */
	for (; number * power < 1e14; scale++)
		power *= 10;
	if (scale_exactly(number, scale + 2) < UINT64_C(10000000000000000)) {
		power *= 10;
		scale++;
	}

	uint64_t digits = scale_exactly(number, scale);

	if ((double)digits / power != number) {
		scale += 2;
		digits = scale_exactly(number, scale);
	}
	for (; scale > 1 && digits % 10 == 0; scale--)
		digits /= 10;

	const size_t length = (size_t)(decimal_write(text, digits) - text);
	const size_t n_fraction = MIN((size_t)scale, length);

	if (n_fraction == length)
		buffer_putc(out, '0');
	buffer_append(out, text, length - n_fraction);
	buffer_putc(out, '.');
	buffer_append(out, zeros, (size_t)scale - n_fraction);
	buffer_append(out, text + length - n_fraction, n_fraction);
}

void json_write_float(struct buffer *out, const char *key, double number)
{
	char text[32];

	if (!isfinite(number)) {
		json_write_null(out, key);
		return;
	}

	if (number >= 1e-3 && number < 1e13) {
		begin_value(out, key);
		write_common_float(out, number);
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
