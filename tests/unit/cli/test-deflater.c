/* The exporter's compressor, against zlib's decompressor. */
#include "tests/unit/support.h"

#include "cli/serve/deflater.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

#include <zlib.h>

DEFINE_CLEANUP(struct deflater *, deflater_free)

/* Ends the stream, and returns its size. */
static size_t check_stream(struct deflater *deflater, const struct buffer *text)
{
	uint64_t length = 0;
	const struct buffer *compressed = deflater_finish(deflater, &length);
	_cleanup_free_ uint8_t *inflated = malloc(text->length + 1);
	z_stream stream = { .next_in = (uint8_t *)compressed->data,
		            .avail_in = (uInt)compressed->length,
		            .next_out = inflated,
		            .avail_out = (uInt)text->length + 1 };

	assert_int_equal(length, text->length);
	assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	assert_int_equal(stream.avail_in, 0);
	assert_int_equal(stream.total_out, text->length);
	assert_memory_equal(inflated, buffer_text(text), text->length);
	inflateEnd(&stream);
	return compressed->length;
}

static void write_line(struct deflater *deflater, struct buffer *text, struct phrase *head,
                       struct phrase *tail, const char *value, size_t length)
{
	deflater_write_line(deflater, head, tail, value, length);
	buffer_append(text, head->data, head->length);
	buffer_append(text, tail->data, tail->length);
	buffer_append(text, value, length);
}

/* Phrases outlast the streams. Their lengths lie around each limit of the format and the code. */
static void any_mix_of_phrases_and_text_comes_back(void **state)
{
	static const size_t lengths[] = { 0,  1,   2,   3,   4,   10,  11,  31,   32,
		                          33, 256, 257, 258, 259, 260, 513, 4090, 9000 };
	static char noise[40000 + PHRASE_PADDING];
	_cleanup_(deflater_freep) struct deflater *deflater = deflater_new();
	struct phrase phrases[ARRAY_SIZE(lengths)];
	uint64_t seed = 1;

	/* The first half has few kinds of bytes, so that the second takes the longest code words.
	 */
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (char)(random_next(&seed) % (i < sizeof(noise) / 2 ? 3 : 256));
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		phrases[i] = (struct phrase){ noise + random_next(&seed) % 30000, lengths[i], 0 };

	for (size_t size = 0; size < 1000000; size = size * 2 + 1) {
		_cleanup_(buffer_deinit) struct buffer text = {};

		deflater_begin(deflater);
		while (text.length < size) {
			const uint64_t choice = random_next(&seed) % 40;
			const size_t length = random_next(&seed) % 20000 >> random_next(&seed) % 16;
			const char *piece = noise + random_next(&seed) % 20000;

			if (choice == 0) {
				deflater_begin_section(deflater);
			} else if (choice < 8) {
				deflater_write(deflater, piece, length);
				buffer_append(&text, piece, length);
			} else {
				write_line(deflater, &text,
				           &phrases[random_next(&seed) % ARRAY_SIZE(phrases)],
				           &phrases[random_next(&seed) % ARRAY_SIZE(phrases)],
				           piece, length % 24);
			}
		}
		check_stream(deflater, &text);
	}
}

static void a_part_can_be_repeated_anywhere_in_a_later_stream(void **state)
{
	static const char words[8 + PHRASE_PADDING] = "a phrase";
	_cleanup_(deflater_freep) struct deflater *deflater = deflater_new();
	_cleanup_(buffer_deinit) struct buffer kept = {};
	_cleanup_(buffer_deinit) struct buffer text = {};
	struct deflated_part part = {};
	struct phrase phrase = { words, 8, 0 };

	deflater_begin(deflater);
	write_line(deflater, &text, &phrase, &phrase, "before", 6);
	deflater_begin_part(deflater);
	for (size_t i = 0; i < 10000; i++)
		write_line(deflater, &kept, &phrase, &phrase, words + i % 8, 1);
	deflater_end_part(deflater, &part);
	buffer_append(&text, kept.data, kept.length);
	check_stream(deflater, &text);

	/* Each bit of the choices says whether a line or the part comes next. */
	for (uint32_t choices = 0; choices < 8; choices++) {
		buffer_clear(&text);
		deflater_begin(deflater);
		for (uint32_t bit = 0; bit < 3; bit++) {
			if (choices >> bit & 1) {
				write_line(deflater, &text, &phrase, &phrase, "1", 1);
			} else {
				deflater_repeat_part(deflater, &part);
				buffer_append(&text, kept.data, kept.length);
			}
		}
		check_stream(deflater, &text);
	}
	buffer_deinit(&part.bytes);
}

static void a_phrase_at_the_edge_of_the_window_comes_back(void **state)
{
	static const char words[8 + PHRASE_PADDING] = "a phrase";
	static const char zeros[33000];
	_cleanup_(deflater_freep) struct deflater *deflater = deflater_new();
	struct phrase phrase = { words, 8, 0 };
	struct phrase empty = { words, 0, 0 };

	for (size_t distance = 32767; distance <= 32769; distance++) {
		_cleanup_(buffer_deinit) struct buffer text = {};

		deflater_begin(deflater);
		write_line(deflater, &text, &phrase, &empty, "", 0);
		deflater_write(deflater, zeros, distance - phrase.length);
		buffer_append(&text, zeros, distance - phrase.length);
		write_line(deflater, &text, &phrase, &empty, "", 0);
		check_stream(deflater, &text);
	}
}

static void metrics_come_out_about_as_small_as_from_zlib(void **state)
{
	static const char events[][32 + PHRASE_PADDING] = { ",event=\"cycles\"} ",
		                                            ",event=\"instructions\"} ",
		                                            ",event=\"cache-misses\"} " };
	_cleanup_(deflater_freep) struct deflater *deflater = deflater_new();
	_cleanup_(buffer_deinit) struct buffer text = {};
	struct phrase tails[ARRAY_SIZE(events)];
	char labels[256];
	char value[32];
	uint64_t seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		tails[i] = (struct phrase){ events[i], strlen(events[i]), 0 };
	deflater_begin(deflater);
	for (size_t cgroup = 0; cgroup < 2000; cgroup++) {
		const uint64_t id = random_next(&seed);

		snprintf(labels, sizeof(labels),
		         "\npmud_events_total{cgroup=\"/system.slice/docker-%" PRIx64
		         ".scope\",container_id=\"%" PRIx64 "\"",
		         id, id);

		struct phrase head = { labels, strlen(labels), 0 };

		for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
			snprintf(value, sizeof(value), "%" PRIu64, random_next(&seed) >> 30);
			write_line(deflater, &text, &head, &tails[i], value, strlen(value));
		}
	}

	uLongf size = compressBound(text.length);
	_cleanup_free_ uint8_t *theirs = malloc(size);

	assert_int_equal(compress2(theirs, &size, (uint8_t *)text.data, text.length, 1), Z_OK);
	assert_in_range(check_stream(deflater, &text), 1, size + size / 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_mix_of_phrases_and_text_comes_back),
		cmocka_unit_test(a_part_can_be_repeated_anywhere_in_a_later_stream),
		cmocka_unit_test(a_phrase_at_the_edge_of_the_window_comes_back),
		cmocka_unit_test(metrics_come_out_about_as_small_as_from_zlib),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
