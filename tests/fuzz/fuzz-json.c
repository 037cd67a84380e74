/* The reader of large replies, held against jansson, and the writer with it. */
#include "checks.h"
#include "lib/base/json-reader.h"
#include "lib/base/json-writer.h"
#include "scratch.h"

/* NOLINTNEXTLINE(misc-no-recursion): depth bounds it. */
static void walk(struct json_reader *reader, size_t depth)
{
	const int first = depth < 8 ? reader->cursor[0] : '\0';
	struct json_text text;
	uint64_t count = 0;
	double number = 0;

	if (first == '{') {
		for (json_enter_object(reader); json_next_member(reader);)
			if (json_at_key(reader, "value"))
				json_read_count(reader, &count);
			else if (json_at_key(reader, "a"))
				walk(reader, depth + 1);
			else
				json_skip_member(reader);
	} else if (first == '[' || first == 'n') {
		for (json_enter_array(reader); json_next_item(reader);)
			walk(reader, depth + 1);
	} else if (first == '"') {
		if (json_read_string(reader, &text))
			CHECK(!memchr(text.data, '\0', text.length));
	} else if (first == 't' || first == 'f') {
		json_read_bool(reader);
	} else if (first != '\0') {
		json_read_float(reader, &number);
	} else {
		json_skip_value(reader);
	}
}

/* What both take, they must take for the same. */
static void compare(const char *text, size_t length, const json_t *json)
{
	_cleanup_(json_reader_deinit) struct json_reader reader;
	struct json_text string;
	uint64_t count = 0;
	double number = 0;

	json_reader_init(&reader, text, length);
	if (json_is_string(json))
		CHECK(json_read_string(&reader, &string) &&
		      json_text_is(string, json_string_value(json)));
	else if (json_is_integer(json) && json_integer_value(json) > 0)
		CHECK(json_read_count(&reader, &count) &&
		      count == (uint64_t)json_integer_value(json));
	else if (json_is_real(json) && json_read_float(&reader, &number))
		CHECK(number == json_real_value(json));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = scratch_text(data, size);
	_cleanup_(json_decrefp) json_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
	_cleanup_(json_reader_deinit) struct json_reader reader;
	_cleanup_(buffer_deinit) struct buffer out = {};

	json_reader_init(&reader, text, size);
	walk(&reader, 0);
	compare(text, strlen(text), json);

	json_begin_array(&out, NULL);
	json_write_string(&out, NULL, text);
	json_write_path(&out, NULL, text);
	json_end_array(&out);
	check_json(out.data, out.length);
	return 0;
}
