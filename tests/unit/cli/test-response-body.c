/* The exporter's compressed responses, against zlib's decompressor. */
#include "tests/unit/support.h"

#include "cli/serve/kept-parts.h"
#include "lib/base/cleanup.h"

#include <errno.h>
#include <zlib.h>

/* Enough for several flushes. */
enum {
	MANY_LINES = RESPONSE_BODY_FLUSH_SIZE / 4
};

static void put_lines(struct buffer *out, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_printf(out, "series %zu\n", i * 2654435761U);
}

static void write_lines(struct response_body *body, size_t count)
{
	put_lines(&body->pending, count);
	response_body_flush_if_full(body);
}

static void assert_inflates_to(struct response_body *body, const struct buffer *text)
{
	assert_int_equal(response_body_finish(body), 0);
	assert_int_equal(gzip_length(body->gzip), text->length);

	_cleanup_free_ uint8_t *inflated = malloc(text->length + 1);
	z_stream stream = { .next_in = evbuffer_pullup(body->bytes, -1),
		            .avail_in = (uInt)evbuffer_get_length(body->bytes),
		            .next_out = inflated,
		            .avail_out = (uInt)text->length + 1 };

	assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	assert_int_equal(stream.total_out, text->length);
	assert_memory_equal(inflated, buffer_text(text), text->length);
	inflateEnd(&stream);
}

static void a_part_can_be_repeated_after_other_text(void **state)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	struct gzip_part part = {};

	for (size_t scrape = 0; scrape < 2; scrape++) {
		_cleanup_(response_body_deinit) struct response_body body;
		const size_t n_before = scrape == 0 ? MANY_LINES : 3;

		response_body_init(&body, true);
		write_lines(&body, n_before);
		if (scrape == 0) {
			response_body_record_part(&body, &part);
			write_lines(&body, MANY_LINES);
			response_body_record_part(&body, NULL);
		} else {
			response_body_repeat_part(&body, &part);
		}
		write_lines(&body, 5);

		buffer_clear(&text);
		put_lines(&text, n_before);
		put_lines(&text, MANY_LINES);
		put_lines(&text, 5);
		assert_inflates_to(&body, &text);
	}
	buffer_deinit(&part.deflated);
}

/* Its owner may have moved the part by then. */
static void a_body_that_has_failed_leaves_an_ended_part_alone(void **state)
{
	_cleanup_(response_body_deinit) struct response_body body;
	struct gzip_part part = {};

	response_body_init(&body, true);
	response_body_record_part(&body, &part);
	body.failed = true;
	response_body_record_part(&body, NULL);
	write_lines(&body, MANY_LINES);
	assert_int_equal(response_body_finish(&body), -ENOMEM);
	assert_int_equal(part.length, 0);
}

static void any_bytes_come_back(void **state)
{
	uint64_t seed = 1;

	for (size_t size = 0; size < 300000; size = size * 3 + 1) {
		for (int is_noise = 0; is_noise < 2; is_noise++) {
			_cleanup_(response_body_deinit) struct response_body body;
			_cleanup_(buffer_deinit) struct buffer text = {};

			response_body_init(&body, true);
			for (size_t i = 0; i < 2 * size; i++) {
				buffer_putc(&text, (char)(is_noise ? random_next(&seed) >> 8 : 0));
				buffer_putc(&body.pending, text.data[i]);
				if ((i + 1) % size == 0)
					response_body_flush(&body, false);
			}
			assert_inflates_to(&body, &text);
		}
	}
}

/* A body of the parts from first up to end, where part n has n lines. Returns how many were new. */
static size_t write_parts(struct kept_parts *kept, size_t first, size_t end, bool fails)
{
	_cleanup_(response_body_deinit) struct response_body body;
	_cleanup_(buffer_deinit) struct buffer text = {};
	size_t n_new = 0;

	response_body_init(&body, true);
	for (size_t n = first; n < end; n++) {
		put_lines(&text, n);
		if (!kept_parts_begin(kept, &body, (struct hash_key){ 1, n }))
			continue;
		write_lines(&body, n);
		kept_parts_end(&body);
		n_new++;
	}
	if (fails)
		body.failed = true;
	else
		assert_inflates_to(&body, &text);
	kept_parts_prune(kept, &body);
	return n_new;
}

static void only_the_parts_of_the_last_whole_body_are_kept(void **state)
{
	_cleanup_(kept_parts_deinit) struct kept_parts kept;

	kept_parts_init(&kept);
	assert_int_equal(write_parts(&kept, 0, 10, false), 10);
	assert_int_equal(write_parts(&kept, 0, 10, false), 0);
	assert_int_equal(write_parts(&kept, 3, 12, false), 2);
	assert_int_equal(write_parts(&kept, 0, 12, true), 3);
	assert_int_equal(write_parts(&kept, 0, 12, false), 12);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_part_can_be_repeated_after_other_text),
		cmocka_unit_test(a_body_that_has_failed_leaves_an_ended_part_alone),
		cmocka_unit_test(any_bytes_come_back),
		cmocka_unit_test(only_the_parts_of_the_last_whole_body_are_kept),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
