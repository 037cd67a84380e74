/* The format is that of RFC 1951. A match says that some bytes are a copy of earlier ones. */
#include "cli/serve/deflater.h"

#include "cli/serve/huffman-code.h"
#include "lib/export/gzip.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zlib.h>

enum {
	/* How far back a match can reach. */
	WINDOW_SIZE = 32 * 1024,
	MATCH_MIN = 3,
	/* 258 is allowed too, but has a symbol of its own. */
	MATCH_MAX = 257,

	/* The three bits that begin a block. */
	STORED_BLOCK = 0,
	LAST_STORED_BLOCK = 1,
	BLOCK_WITH_OWN_CODE = 4,

	/* The first alphabet has the bytes, the end of a block, and the lengths of matches. */
	END_OF_BLOCK = 256,
	FIRST_LENGTH_SYMBOL = 257,
	N_TEXT_SYMBOLS = 286,
	N_DISTANCE_SYMBOLS = 30,
	/* The least weight of a symbol that any metrics may have: a word of at most 10 bits. */
	LIKELY_WEIGHT = 32,

	/* Text is taken in steps of this size, and summed while it is still in the CPU's cache. */
	STEP_SIZE = 8 * 1024,
	TEXT_SIZE = 3 * WINDOW_SIZE,
	/* No byte takes more than 16 bits, and the rest is for the headers of blocks. */
	STEP_OUTPUT_SIZE = 4 * STEP_SIZE + 1024,
	/* A section gets a new code after one step. A code lasts this many times as long as what it
	 * is made from. */
	CODE_LIFETIME_FACTOR = 64,
	HASH_BITS = 12,
};

/* Bits are added above those that are there, and fewer than 8 are left between calls. */
struct deflate_writer {
	char *cursor;
	uint64_t bits;
	uint32_t n_bits;
};

struct text_sum {
	uint32_t crc;
	uint64_t length;
};

/* A position counts the text of all streams, with a gap of a whole window at each cut. */
struct deflater {
	struct deflate_writer writer;
	/* The position of text[0], and offsets from there: the end, and how far each job has got.
	 */
	uint64_t base;
	size_t end;
	size_t coded;
	size_t summed;
	bool is_in_block;
	/* Of the stream's text: before the last cut, and from there up to summed. */
	struct text_sum before_cut;
	struct text_sum since_cut;
	/* Lengths of the stream's text. */
	uint64_t section_start;
	uint64_t new_code_at;
	/* The offset in output of the part that is being recorded. */
	size_t part_start;
	/* Its length is brought up to date at each step. */
	struct buffer output;
	struct huffman_symbol text_code[N_TEXT_SYMBOLS];
	struct huffman_symbol distance_code[N_DISTANCE_SYMBOLS];
	/* The low bits of the position at which four bytes with that hash were last searched for.
	 */
	uint16_t recent[1 << HASH_BITS];
	/* A step ends once it is full, so it can have up to twice STEP_SIZE. */
	char text[TEXT_SIZE + 2 * STEP_SIZE + PHRASE_PADDING];
};

/* n_bits is at most 56. */
static inline void put_bits(struct deflate_writer *writer, uint64_t bits, uint32_t n_bits)
{
	const uint64_t all = writer->bits | bits << writer->n_bits;
	const uint32_t n_all = writer->n_bits + n_bits;

	memcpy(writer->cursor, &(uint64_t){ htole64(all) }, sizeof(all));
	writer->cursor += n_all / 8;
	writer->bits = all >> (n_all & ~7U);
	writer->n_bits = n_all % 8;
}

static inline void put_symbol(struct deflate_writer *writer, struct huffman_symbol *symbol)
{
	symbol->count++;
	put_bits(writer, symbol->word, symbol->n_bits);
}

/*
 * A length or a distance is a symbol for its leading bits, and the other bits as they are. There
 * are 2^precision symbols for each power of two.
 */
static inline void put_number(struct deflate_writer *writer, struct huffman_symbol *symbols,
                              uint32_t precision, uint32_t number)
{
	const uint32_t n_extra = 31 - (uint32_t)__builtin_clz(number >> precision | 1);
	const uint64_t extra = number & ((1U << n_extra) - 1);
	struct huffman_symbol *symbol = &symbols[(n_extra << precision) + (number >> n_extra)];

	symbol->count++;
	put_bits(writer, symbol->word | extra << symbol->n_bits, symbol->n_bits + n_extra);
}

/* length is at least MATCH_MIN. */
static inline __attribute__((always_inline)) void
put_match(struct deflater *deflater, struct deflate_writer *writer, size_t length, size_t distance)
{
	while (length > 0) {
		const size_t part = length <= MATCH_MAX ? length : MATCH_MAX - MATCH_MIN;

		put_number(writer, deflater->text_code + FIRST_LENGTH_SYMBOL, 2,
		           (uint32_t)part - MATCH_MIN);
		put_number(writer, deflater->distance_code, 1, (uint32_t)distance - 1);
		length -= part;
	}
}

static size_t common_length(const char *a, const char *b, size_t most)
{
	size_t length = 0;

	while (length + 8 <= most && memcmp(a + length, b + length, 8) == 0)
		length += 8;
	while (length < most && a[length] == b[length])
		length++;
	return length;
}

/* The length of a match for the text at that offset, or 0. Only one earlier place is tried. */
static size_t find_match(struct deflater *deflater, size_t offset, size_t *ret_distance)
{
	const char *text = deflater->text + offset;
	const uint16_t position = (uint16_t)(deflater->base + offset);
	uint32_t start = 0;

	if (deflater->end - offset < sizeof(start))
		return 0;
	memcpy(&start, text, sizeof(start));

	uint16_t *recent = &deflater->recent[start * 0x9e3779b1U >> (32 - HASH_BITS)];
	const size_t distance = (uint16_t)(position - *recent);

	*recent = position;
	if (distance == 0 || distance > MIN(offset, WINDOW_SIZE) ||
	    memcmp(text - distance, &start, sizeof(start)) != 0)
		return 0;
	*ret_distance = distance;
	return common_length(text, text - distance, deflater->end - offset);
}

/* A block begins with the lengths of its code words, here in a plain code of 4 bits for each. */
static void begin_block(struct deflater *deflater)
{
	enum {
		N_RUN_SYMBOLS = 3,
		N_HEADER_SYMBOLS = 19
	};
	struct deflate_writer writer = deflater->writer;

	huffman_code_build(deflater->text_code, N_TEXT_SYMBOLS);
	huffman_code_build(deflater->distance_code, N_DISTANCE_SYMBOLS);
	put_bits(&writer, BLOCK_WITH_OWN_CODE, 3);
	put_bits(&writer, N_TEXT_SYMBOLS - FIRST_LENGTH_SYMBOL, 5);
	put_bits(&writer, N_DISTANCE_SYMBOLS - 1, 5);
	put_bits(&writer, N_HEADER_SYMBOLS - 4, 4);
	for (size_t i = 0; i < N_HEADER_SYMBOLS; i++)
		put_bits(&writer, i < N_RUN_SYMBOLS ? 0 : 4, 3);
	for (size_t i = 0; i < N_TEXT_SYMBOLS; i++)
		put_bits(&writer, huffman_reverse(deflater->text_code[i].n_bits, 4), 4);
	for (size_t i = 0; i < N_DISTANCE_SYMBOLS; i++)
		put_bits(&writer, huffman_reverse(deflater->distance_code[i].n_bits, 4), 4);
	deflater->writer = writer;
	deflater->is_in_block = true;
}

static void end_block(struct deflater *deflater)
{
	if (deflater->is_in_block)
		put_symbol(&deflater->writer, &deflater->text_code[END_OF_BLOCK]);
	deflater->is_in_block = false;
}

/* Codes the text that has not been coded yet. After a cut, this is the first to be called. */
static void search(struct deflater *deflater)
{
	if (!deflater->is_in_block)
		begin_block(deflater);

	struct deflate_writer writer = deflater->writer;

	for (size_t offset = deflater->coded; offset < deflater->end;) {
		size_t distance = 0;
		const size_t length = find_match(deflater, offset, &distance);

		if (length > 0)
			put_match(deflater, &writer, length, distance);
		else
			put_symbol(&writer, &deflater->text_code[(uint8_t)deflater->text[offset]]);
		offset += MAX(length, 1);
	}
	deflater->coded = deflater->end;
	deflater->writer = writer;
}

/* Without memory, each step overwrites the last, so that writing need not check for room. */
static void make_room(struct deflater *deflater)
{
	struct buffer *output = &deflater->output;

	if (!buffer_room(output, STEP_OUTPUT_SIZE))
		output->length = 0;
	deflater->writer.cursor = output->data + output->length;
}

static uint64_t stream_length(const struct deflater *deflater)
{
	return deflater->before_cut.length + deflater->since_cut.length + deflater->end -
	       deflater->summed;
}

static void end_step(struct deflater *deflater)
{
	const size_t length = deflater->end - deflater->summed;
	struct text_sum *sum = &deflater->since_cut;

	if (deflater->coded < deflater->end)
		search(deflater);
	sum->crc = gzip_update_crc(sum->crc, deflater->text + deflater->summed, length);
	sum->length += length;
	if (deflater->end >= TEXT_SIZE) {
		memcpy(deflater->text, deflater->text + deflater->end - WINDOW_SIZE, WINDOW_SIZE);
		deflater->base += deflater->end - WINDOW_SIZE;
		deflater->end = deflater->coded = WINDOW_SIZE;
	}
	deflater->summed = deflater->end;
	buffer_commit(&deflater->output, deflater->writer.cursor);
	make_room(deflater);
}

static void renew_code_if_due(struct deflater *deflater)
{
	const uint64_t length = stream_length(deflater);

	if (length < deflater->new_code_at)
		return;
	end_block(deflater);
	begin_block(deflater);
	deflater->new_code_at = length + (length - deflater->section_start) * CODE_LIFETIME_FACTOR;
}

static inline void end_step_if_full(struct deflater *deflater)
{
	if (deflater->end - deflater->summed < STEP_SIZE)
		return;
	end_step(deflater);
	renew_code_if_due(deflater);
}

void deflater_write(struct deflater *deflater, const char *text, size_t length)
{
	for (size_t done = 0; done < length; done += STEP_SIZE) {
		const size_t part = MIN(length - done, STEP_SIZE);

		memcpy(deflater->text + deflater->end, text + done, part);
		deflater->end += part;
		end_step_if_full(deflater);
	}
}

static inline __attribute__((always_inline)) void put_phrase(struct deflater *deflater,
                                                             struct phrase *phrase)
{
	const size_t length = phrase->length;
	const char *data = phrase->data;
	char *copy = deflater->text + deflater->end;
	const uint64_t position = deflater->base + deflater->end;
	const uint64_t distance = position - phrase->position;

	/* This is several times faster than a call of memcpy(). */
	for (size_t i = 0; i < length; i += PHRASE_PADDING)
		memcpy(copy + i, data + i, PHRASE_PADDING);
	phrase->position = position;
	deflater->end += length;
	if (distance > WINDOW_SIZE || length < MATCH_MIN) {
		search(deflater);
		return;
	}

	struct deflate_writer writer = deflater->writer;

	put_match(deflater, &writer, length, distance);
	deflater->writer = writer;
	deflater->coded = deflater->end;
}

void deflater_write_line(struct deflater *deflater, struct phrase *head, struct phrase *tail,
                         const char *text, size_t length)
{
	if (head->length + tail->length + length > STEP_SIZE) {
		deflater_write(deflater, head->data, head->length);
		deflater_write(deflater, tail->data, tail->length);
		deflater_write(deflater, text, length);
		return;
	}
	if (deflater->coded < deflater->end)
		search(deflater);
	put_phrase(deflater, head);
	put_phrase(deflater, tail);

	struct deflate_writer writer = deflater->writer;
	char *copy = deflater->text + deflater->end;

	for (size_t i = 0; i < length; i++) {
		copy[i] = text[i];
		put_symbol(&writer, &deflater->text_code[(uint8_t)text[i]]);
	}
	deflater->writer = writer;
	deflater->coded = deflater->end += length;
	end_step_if_full(deflater);
}

static void forget_counts(struct deflater *deflater)
{
	for (size_t i = 0; i < N_TEXT_SYMBOLS; i++)
		deflater->text_code[i].count = 0;
	for (size_t i = 0; i < N_DISTANCE_SYMBOLS; i++)
		deflater->distance_code[i].count = 0;
}

void deflater_begin_section(struct deflater *deflater)
{
	const uint64_t length = stream_length(deflater);

	/* Short sections are not worth a code each. */
	if (length - deflater->section_start < STEP_SIZE)
		return;
	forget_counts(deflater);
	deflater->section_start = length;
	deflater->new_code_at = length + STEP_SIZE;
}

/* Puts all earlier text out of reach, both of the search and of the phrases. */
static void forget_text(struct deflater *deflater)
{
	deflater->base += deflater->end + WINDOW_SIZE + 1;
	deflater->end = deflater->coded = deflater->summed = 0;
}

static void add_sum(struct text_sum *sum, uint32_t crc, uint64_t length)
{
	sum->crc = (uint32_t)crc32_combine(sum->crc, crc, (z_off_t)length);
	sum->length += length;
}

/* Such a block ends at a byte's boundary. It has its length, which is 0, and the complement. */
static void write_empty_block(struct deflater *deflater, uint32_t type)
{
	struct deflate_writer *writer = &deflater->writer;

	put_bits(writer, type, 3);
	put_bits(writer, 0, (8 - writer->n_bits) % 8);
	put_bits(writer, UINT32_C(0xffff0000), 32);
	buffer_commit(&deflater->output, writer->cursor);
}

/* After a cut, the output is whole bytes that nothing later refers to. Returns the text's sum. */
static struct text_sum cut(struct deflater *deflater)
{
	end_step(deflater);
	if (!deflater->is_in_block)
		return (struct text_sum){};

	const struct text_sum sum = deflater->since_cut;

	end_block(deflater);
	write_empty_block(deflater, STORED_BLOCK);
	forget_text(deflater);
	add_sum(&deflater->before_cut, sum.crc, sum.length);
	deflater->since_cut = (struct text_sum){};
	return sum;
}

void deflater_begin_part(struct deflater *deflater)
{
	cut(deflater);
	deflater->part_start = deflater->output.length;
}

void deflater_end_part(struct deflater *deflater, struct deflated_part *part)
{
	const struct text_sum sum = cut(deflater);
	const struct buffer *output = &deflater->output;

	buffer_clear(&part->bytes);
	if (!output->failed)
		buffer_append(&part->bytes, output->data + deflater->part_start,
		              output->length - deflater->part_start);
	part->crc = sum.crc;
	part->length = sum.length;
}

void deflater_repeat_part(struct deflater *deflater, const struct deflated_part *part)
{
	cut(deflater);
	buffer_append(&deflater->output, part->bytes.data, part->bytes.length);
	make_room(deflater);
	add_sum(&deflater->before_cut, part->crc, part->length);
}

void deflater_begin(struct deflater *deflater)
{
	forget_text(deflater);
	forget_counts(deflater);
	deflater->writer = (struct deflate_writer){};
	deflater->is_in_block = false;
	deflater->before_cut = deflater->since_cut = (struct text_sum){};
	deflater->section_start = 0;
	deflater->new_code_at = STEP_SIZE;
	buffer_clear(&deflater->output);
	gzip_write_header(&deflater->output);
	make_room(deflater);
}

const struct buffer *deflater_finish(struct deflater *deflater, uint64_t *ret_length)
{
	cut(deflater);
	write_empty_block(deflater, LAST_STORED_BLOCK);
	*ret_length = deflater->before_cut.length;
	gzip_write_trailer(&deflater->output, deflater->before_cut.crc, *ret_length);
	return deflater->output.failed ? NULL : &deflater->output;
}

struct deflater *deflater_new(void)
{
	struct deflater *deflater = calloc(1, sizeof(*deflater));

	/* The second step's worth is for the header, and for what make_room() falls back on. */
	if (!deflater || !buffer_room(&deflater->output, 2 * STEP_OUTPUT_SIZE)) {
		free(deflater);
		return NULL;
	}
	for (size_t i = 0; i < N_TEXT_SYMBOLS; i++) {
		const bool is_likely = (i >= ' ' && i <= '~') || i == '\n' || i > END_OF_BLOCK;

		deflater->text_code[i].least_weight = is_likely ? LIKELY_WEIGHT : 1;
	}
	for (size_t i = 0; i < N_DISTANCE_SYMBOLS; i++)
		deflater->distance_code[i].least_weight = LIKELY_WEIGHT;
	return deflater;
}

void deflater_free(struct deflater *deflater)
{
	if (deflater)
		buffer_deinit(&deflater->output);
	free(deflater);
}
