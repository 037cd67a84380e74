/*
 * Packs a table of 64-bit numbers into bits, column by column and without loss.
 *
 * A counter's low bits are noise, which zstd cannot shrink. What can be saved is the part that
 * follows from the row before, or from another column: cycles go with run time, and a raw count is
 * mostly its value. So each column names a predictor, and keeps only its errors, in a Rice code.
 * docs/history-format.md has the bits.
 */
#pragma once

#include "lib/history/block-fields.h"

/* cells has one column after another. Appends whole bytes. */
void columns_encode(const uint64_t *cells, size_t n_columns, size_t n_rows, struct buffer *out);

struct decoded_column {
	size_t number;
	/* Where its rows start in cells. Equal columns share them. */
	size_t start;
};

struct decoded_columns {
	/* Those that are not all zero, in order. */
	struct decoded_column *columns;
	size_t count;
	uint64_t *cells;
	size_t n_cells;
};

/* Fails with -EBADMSG or -ENOMEM. The caller must bound the two sizes, and always deinit ret. */
int columns_decode(struct cursor in, size_t n_columns, size_t n_rows, struct decoded_columns *ret);
void decoded_columns_deinit(struct decoded_columns *columns);
