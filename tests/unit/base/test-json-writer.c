/* What the JSON writer writes, as jansson reads it. */
#include "tests/unit/support.h"

#include "lib/base/json-writer.h"

#include <jansson.h>
#include <math.h>

/* Empties the buffer. */
static json_t *parse(struct buffer *out)
{
	json_error_t error;
	json_t *json =
		json_loads(buffer_text(out), JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error);

	require(json, "%s: %s", buffer_text(out), error.text);
	buffer_deinit(out);
	return json;
}

static void check(struct buffer *out, json_t *expected)
{
	json_t *json = parse(out);

	assert_true(json_equal(json, expected));
	json_decref(json);
	json_decref(expected);
}

static void nested_values_are_separated_rightly(void **state)
{
	struct buffer out = {};

	json_begin_object(&out, NULL);
	json_begin_array(&out, "a");
	json_begin_object(&out, NULL);
	json_end_object(&out);
	json_begin_array(&out, NULL);
	json_end_array(&out);
	json_write_string(&out, NULL, "[");
	json_write_string(&out, NULL, NULL);
	json_write_bool(&out, NULL, true);
	json_end_array(&out);
	json_write_integer(&out, "b", INT64_MIN);
	json_write_hex(&out, "c", UINT64_MAX);
	json_end_object(&out);
	check(&out, json_pack("{s[{}[]snb]sIss}", "a", "[", 1, "b", (json_int_t)INT64_MIN, "c",
	                      "0xffffffffffffffff"));
}

static void utf8_text_comes_back_unchanged(void **state)
{
	char text[160] = "é日😀\xc2\x9b";
	struct buffer out = {};
	char *end = text + strlen(text);

	for (int byte = 1; byte < 128; byte++)
		*end++ = (char)byte;
	json_write_string(&out, NULL, text);
	check(&out, json_string(text));
}

static void any_bytes_give_a_valid_string(void **state)
{
	uint64_t seed = 8;

	for (int round = 0; round < 20000; round++) {
		const uint64_t bytes[] = { random_next(&seed), 0 };
		struct buffer out = {};

		json_write_string(&out, NULL, (const char *)bytes);
		json_decref(parse(&out));
	}
}

static void a_path_keeps_a_bad_byte_apart_from_its_escape(void **state)
{
	struct buffer out = {};

	json_write_path(&out, NULL, "/\xe9");
	check(&out, json_string("/%E9"));
	json_write_path(&out, NULL, "/%E9");
	check(&out, json_string("/%25E9"));
}

static void a_count_wraps_at_2_to_the_63(void **state)
{
	struct buffer out = {};

	json_write_count(&out, NULL, 0);
	check(&out, json_integer(0));
	json_write_count(&out, NULL, INT64_MAX);
	check(&out, json_integer(INT64_MAX));
	json_write_count(&out, NULL, (UINT64_C(1) << 63) + 5);
	check(&out, json_integer(5));
}

static void any_float_comes_back_exactly_or_as_null(void **state)
{
	static const double edges[] = { 0, 3, 1e15, 0.1, 5e-324, NAN, INFINITY, -INFINITY };
	uint64_t seed = 9;

	for (size_t round = 0; round < 20000; round++) {
		const uint64_t bits = random_next(&seed);
		struct buffer out = {};
		double number = 0;

		memcpy(&number, &bits, sizeof(number));
		if (round < ARRAY_SIZE(edges))
			number = edges[round];
		json_write_float(&out, NULL, number);
		check(&out, isfinite(number) ? json_real(number) : json_null());
	}
}

static void a_float_has_the_digits_that_printf_gives(void **state)
{
	static const double edges[] = {
		0.001, 0.01, 0.1, 1, 0.99999999999999989, 9.9999999999999982, 1e12, 0.3, 2.5
	};
	uint64_t seed = 10;

	for (size_t round = 0; round < 50000; round++) {
		const double dividend =
			(double)random_below(&seed, UINT64_C(2) << random_below(&seed, 46));
		const double divisor =
			(double)(1 + random_below(&seed, UINT64_C(2) << random_below(&seed, 20)));
		const double number = round < ARRAY_SIZE(edges) ? edges[round] : dividend / divisor;
		struct buffer out = {};
		char text[40];

		snprintf(text, sizeof(text), "%.15g", number);
		if (strtod(text, NULL) != number)
			snprintf(text, sizeof(text), "%.17g", number);
		if (!strpbrk(text, ".e"))
			memcpy(text + strlen(text), ".0", sizeof(".0"));
		json_write_float(&out, NULL, number);
		assert_string_equal(buffer_text(&out), text);
		buffer_deinit(&out);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nested_values_are_separated_rightly),
		cmocka_unit_test(utf8_text_comes_back_unchanged),
		cmocka_unit_test(any_bytes_give_a_valid_string),
		cmocka_unit_test(a_path_keeps_a_bad_byte_apart_from_its_escape),
		cmocka_unit_test(a_count_wraps_at_2_to_the_63),
		cmocka_unit_test(any_float_comes_back_exactly_or_as_null),
		cmocka_unit_test(a_float_has_the_digits_that_printf_gives),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
