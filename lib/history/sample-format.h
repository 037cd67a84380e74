/*
 * The bytes of a block of samples, before compression. docs/history-samples.md describes them, and
 * they never change in a way that makes older blocks unreadable.
 *
 * A block has all the names that its rows use and no others, so it can be copied or removed by
 * itself. Its times are relative to its start.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/history/blocks.h"
#include "lib/history/sample-block.h"

enum {
	SAMPLE_FORMAT_VERSION = 1,
	SAMPLE_BLOCK_SIZE_MAX = 8 * 1024 * 1024,
	/* A larger block is thinned when it is encoded. */
	SAMPLE_BLOCK_ROWS_MAX = 128 * 1024,

	/* In the header: it has unnamed files. */
	SAMPLE_BLOCK_UNNAMED = 1 << 0,
	/* The scales of a row's stored latency, and of the logarithm of its squares. */
	SAMPLE_LATENCY_SCALE = 16,
	SAMPLE_SQUARES_SCALE = 4
};

/* A reference to a string, set, event, task or function is one of these, or further back. */
enum {
	REFERENCE_NONE,
	/* Its definition follows. */
	REFERENCE_NEW,
	/* The one that was defined last. */
	REFERENCE_LAST
};

/* The rows are stored in these columns, each of which has its own length. */
enum sample_column {
	ROW_COLUMN_WINDOW,
	ROW_COLUMN_FORM,
	ROW_COLUMN_EVENT,
	ROW_COLUMN_TASK,
	ROW_COLUMN_NODE,
	ROW_COLUMN_DETAIL,
	ROW_COLUMN_DATA,
	ROW_COLUMN_ADDRESS,
	ROW_COLUMN_COUNT,
	ROW_COLUMN_EVENTS,
	ROW_COLUMN_SQUARES,
	ROW_COLUMN_LATENCY,
	N_SAMPLE_COLUMNS
};

/* How far to decode. Each includes those before it. */
enum sample_part {
	SAMPLE_PART_WINDOWS,
	/* This only adds the block's locations to the names. */
	SAMPLE_PART_LOCATIONS,
	SAMPLE_PART_ROWS
};

struct sample_header {
	bool is_unnamed;
	size_t n_rows;
};

/*
 * Replaces what is in out, and sets the bounds, data and size of ret. The block must have a window.
 * It is thinned if it is over the limits above. Fails with -ENOMEM, or -EFBIG if that does not
 * help.
 */
int sample_block_encode(struct sample_block *block, struct buffer *out, struct history_block *ret);

/* block must be empty. ret may be NULL. Fails with -EBADMSG or -ENOMEM. */
int sample_block_decode(struct sample_block *block, const struct history_block *stored,
                        enum sample_part part, struct sample_header *ret);

/* Decodes the block, and adds it to sum as sample_block_add() does. */
int sample_block_add_stored(struct sample_block *sum, const struct history_block *stored,
                            const struct block_transform *transform);

/* The number under which blocks of that kind of sample are stored. */
uint32_t sample_history_kind(enum sample_kind kind);
