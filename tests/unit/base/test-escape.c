/* Arbitrary bytes as text. jansson is the judge of what UTF-8 is. */
#include "tests/unit/support.h"

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"

#include <jansson.h>

enum {
	ROUNDS = 50000,
	TEXT_SIZE = 10
};

static bool is_utf8(const char *text)
{
	json_t *string = json_string(text);
	const bool valid = string != NULL;

	json_decref(string);
	return valid;
}

/* Dense in escapes, and in the bytes at the edges of UTF-8's ranges. */
static void random_text(uint64_t *seed, char text[static TEXT_SIZE])
{
	static const char bytes[] =
		"%%%025Fa\x1b\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xef\xf0\xf4\xf5\xff";
	const size_t length = random_below(seed, TEXT_SIZE);

	for (size_t i = 0; i < length; i++)
		text[i] = bytes[random_below(seed, sizeof(bytes) - 1)];
	text[length] = '\0';
}

static void check(void (*escape)(struct buffer *, const char *), const char *text,
                  const char *expected)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	escape(&out, text);
	assert_string_equal(buffer_text(&out), expected);
}

static void any_path_becomes_utf8_and_comes_back(void **state)
{
	uint64_t seed = 6;

	for (int round = 0; round < ROUNDS; round++) {
		struct buffer out = {};
		char text[TEXT_SIZE];

		random_text(&seed, text);
		escape_path(&out, text);

		_cleanup_free_ char *escaped = buffer_take(&out);

		assert_true(is_utf8(escaped));
		escape_undo(escaped);
		assert_string_equal(escaped, text);
	}
}

static void the_decoder_takes_exactly_what_is_utf8(void **state)
{
	uint64_t seed = 7;

	for (int round = 0; round < ROUNDS; round++) {
		char text[TEXT_SIZE];
		const char *rest = text;
		uint32_t point = 0;

		random_text(&seed, text);
		for (size_t length = 1; *rest != '\0' && length > 0; rest += length)
			length = escape_decode_utf8(rest, &point);
		assert_int_equal(*rest == '\0', is_utf8(text));
	}
}

static void an_ordinary_path_is_left_alone(void **state)
{
	check(escape_path, "/a\\x2db.slice/café 日本/50%", "/a\\x2db.slice/café 日本/50%");
}

static void a_path_escapes_bad_bytes_and_what_looks_like_an_escape(void **state)
{
	check(escape_path, "/caf\xe9/%41", "/caf%E9/%2541");
}

static void no_escape_makes_a_slash_or_a_nul(void **state)
{
	char text[] = "a%2Fb%00c%41";

	escape_undo(text);
	assert_string_equal(text, "a%2Fb%00cA");
}

static void printable_text_cannot_steer_a_terminal(void **state)
{
	const char right_to_left_override[] = { '\xe2', '\x80', '\xae', '\0' };

	check(escape_printable, "\x1b[2J\r\n\x7f", "%1B[2J%0D%0A%7F");
	check(escape_printable, "\xc2\x9b", "%C2%9B");
	check(escape_printable, right_to_left_override, "%E2%80%AE");
	check(escape_printable, "café 日本 %41", "café 日本 %41");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_path_becomes_utf8_and_comes_back),
		cmocka_unit_test(the_decoder_takes_exactly_what_is_utf8),
		cmocka_unit_test(an_ordinary_path_is_left_alone),
		cmocka_unit_test(a_path_escapes_bad_bytes_and_what_looks_like_an_escape),
		cmocka_unit_test(no_escape_makes_a_slash_or_a_nul),
		cmocka_unit_test(printable_text_cannot_steer_a_terminal),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
