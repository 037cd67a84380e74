/*
 * A gzip compressor that is told what repeats. A line of metrics is mostly two phrases that earlier
 * lines have too, and a number. A library spends its time on finding that out, which would be half
 * of the cost of a scrape. Here the caller names the phrases, and only other text is searched.
 *
 * One deflater makes many streams in turn, and keeps its memory. A failed allocation is remembered,
 * and deflater_finish() reports it.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

enum {
	/* A phrase is copied in whole blocks, so this many bytes after its end must be readable. */
	PHRASE_PADDING = 32
};

/* A text that is written many times, always to the same deflater. */
struct phrase {
	const char *data;
	size_t length;
	/* Where it was last written. The owner zeroes this, also when it changes the text. */
	uint64_t position;
};

/* A stretch of a stream that refers to nothing outside it, so that later streams can repeat it. */
struct deflated_part {
	/* Empty if it has no text, or could not be kept. It must not be repeated then. */
	struct buffer bytes;
	/* These two are of the text. */
	uint32_t crc;
	uint64_t length;
};

struct deflater;

/* Returns NULL if memory runs out. */
struct deflater *deflater_new(void);
void deflater_free(struct deflater *deflater);

void deflater_begin(struct deflater *deflater);

void deflater_write(struct deflater *deflater, const char *text, size_t length);

/* Writes two phrases, and a text that is too short or too random to be searched for. */
void deflater_write_line(struct deflater *deflater, struct phrase *head, struct phrase *tail,
                         const char *text, size_t length);

/* Says that what follows is unlike what came before, and would do better with another code. */
void deflater_begin_section(struct deflater *deflater);

/* What is written between these two calls is also kept in the part. */
void deflater_begin_part(struct deflater *deflater);
void deflater_end_part(struct deflater *deflater, struct deflated_part *part);

void deflater_repeat_part(struct deflater *deflater, const struct deflated_part *part);

/*
 * Returns the stream, which lasts until the next one begins, or NULL if memory ran out. ret_length
 * is that of the text.
 */
const struct buffer *deflater_finish(struct deflater *deflater, uint64_t *ret_length);
