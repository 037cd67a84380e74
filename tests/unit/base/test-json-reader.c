/* jansson is the reference for what a text means. */
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/json-reader.h"
#include "lib/base/text.h"

#include <jansson.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define READER(name, text)                                     \
	_cleanup_(json_reader_deinit) struct json_reader name; \
	json_reader_init(&(name), text, strlen(text))

static const char document[] = "{ \"values\" : [1, -2.5e3, true, null, \"a\\\"b\", {}, [[]]],"
			       "\"none\":null,\"value\": 1766678148123456789 ,\"gone\":true}";

static int read_document(const char *text, uint64_t *value, bool *gone)
{
	READER(reader, text);

	for (json_enter_object(&reader); json_next_member(&reader);)
		if (json_at_key(&reader, "value"))
			json_read_count(&reader, value);
		else if (json_at_key(&reader, "gone"))
			*gone = json_read_bool(&reader);
		else if (json_at_key(&reader, "none"))
			for (json_enter_object(&reader); json_next_member(&reader);)
				fail();
		else
			json_skip_member(&reader);
	return json_reader_finish(&reader);
}

static void members_are_found_among_others(void **state)
{
	uint64_t value = 0;
	bool gone = false;

	assert_int_equal(read_document(document, &value, &gone), 0);
	assert_int_equal(value, UINT64_C(1766678148123456789));
	assert_true(gone);
}

static void a_text_that_is_cut_anywhere_fails(void **state)
{
	for (size_t length = 0; length < strlen(document); length++) {
		_cleanup_free_ char *cut = strndup(document, length);
		uint64_t value = 0;
		bool gone = false;

		assert_int_equal(read_document(cut, &value, &gone), -EBADMSG);
	}
}

static void malformed_texts_fail(void **state)
{
	static const char *const texts[] = {
		"{,\"a\":1}",        "{\"a\":1,}",     "{\"a\" 1}",
		"{\"a\":1 \"b\":2}", "{\"a\":[1,]}",   "{\"a\":[,1]}",
		"{\"a\":[1}}",       "{a:1}",          "{\"a\":nul}",
		"{\"value\":1.5}",   "{\"value\":-1}", "{\"value\":\"1\"}",
		"{\"gone\":1}",      "{} {}",          "[]",
		"{null:1}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		uint64_t value = 0;
		bool gone = false;

		assert_int_equal(read_document(texts[i], &value, &gone), -EBADMSG);
	}
}

static void strings_mean_what_they_do_to_jansson(void **state)
{
	static const char *const texts[] = {
		"\"\"",
		"\"/system.slice/a\\\\x2db.service\"",
		"\"\\\"\\/\\b\\f\\n\\r\\t\"",
		"\"\\u001b\\u00e9\\u20AC\\ud83d\\ude00abcd\"",
		"\"caf\xc3\xa9 au lait\"",
		"\"\\u0000\"",
		"\"\\ud83d\"",
		"\"\\ude00\\ude00\"",
		"\"\\u12\"",
		"\"\\x\"",
		"\"a raw\ttab here\"",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		_cleanup_(json_decrefp) json_t *expected =
			json_loads(texts[i], JSON_DECODE_ANY, NULL);
		struct json_text text = {};
		READER(reader, texts[i]);

		assert_int_equal(json_read_string(&reader, &text), expected != NULL);
		assert_int_equal(json_reader_finish(&reader) == 0, expected != NULL);
		assert_true(!expected || json_text_is(text, json_string_value(expected)));
	}
}

static void counts_of_every_length_mean_what_they_do_to_jansson(void **state)
{
	static const char *const digits[] = { "9223372036854775807000000",
		                              "9223372036854775808000000",
		                              "1844674407370955161700000" };

	for (size_t i = 0; i < ARRAY_SIZE(digits); i++)
		for (size_t length = 1; length <= strlen(digits[i]); length++) {
			/* Digits near the end of a text are read another way. */
			_cleanup_free_ char *text =
				text_format("%.*s%*s", (int)length, digits[i], i == 1 ? 0 : 8, "");
			_cleanup_(json_decrefp) json_t *expected =
				json_loads(text, JSON_DECODE_ANY, NULL);
			uint64_t count = 0;
			READER(reader, text);

			assert_int_equal(json_read_count(&reader, &count), expected != NULL);
			assert_int_equal(count, json_integer_value(expected));
		}
}

static void floats_are_read_and_null_is_none(void **state)
{
	READER(reader, "[-6.103515625e-5,null]");
	double number = 0;

	json_enter_array(&reader);
	assert_true(json_next_item(&reader) && json_read_float(&reader, &number));
	assert_true(json_next_item(&reader) && !json_read_float(&reader, &number));
	assert_false(json_next_item(&reader));
	assert_int_equal(json_reader_finish(&reader), 0);
	assert_true(number == -1.0 / 16384);
}

static void nesting_has_a_limit(void **state)
{
	for (size_t depth = JSON_READER_DEPTH_MAX; depth <= JSON_READER_DEPTH_MAX + 1; depth++) {
		char text[2 * JSON_READER_DEPTH_MAX + 3] = {};

		memset(text, '[', depth);
		memset(text + depth, ']', depth);

		READER(reader, text);

		json_skip_value(&reader);
		assert_int_equal(json_reader_finish(&reader) == 0, depth == JSON_READER_DEPTH_MAX);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(members_are_found_among_others),
		cmocka_unit_test(a_text_that_is_cut_anywhere_fails),
		cmocka_unit_test(malformed_texts_fail),
		cmocka_unit_test(strings_mean_what_they_do_to_jansson),
		cmocka_unit_test(counts_of_every_length_mean_what_they_do_to_jansson),
		cmocka_unit_test(floats_are_read_and_null_is_none),
		cmocka_unit_test(nesting_has_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
