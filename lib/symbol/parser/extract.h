/*
 * An extract is what reports need of an ELF file, in a form that can stand in for the file:
 *
 *     EXTRACT_MAGIC, a zstd frame of names, and a zstd frame of source lines
 *
 * The names are the file's headers, notes and symbol tables, as ranges of its bytes, so the code
 * that reads a file reads them too. The lines are a table: see line-table.h. That frame is missing
 * if it could not be made or kept.
 *
 * Extracts are made and read in the helper only, which trusts one no more than it does a file.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#include <libelf.h>

struct extract {
	/* The descriptor's contents, mapped. NULL if they are no extract. */
	void *bytes;
	size_t size;
	/* The file as it was, with zeros for all that was left out. */
	char *image;
	size_t image_size;
};

/* Appends the frame of names. */
int extract_write_names(Elf *elf, struct buffer *out, struct pmud_error *error);

/* Appends one frame that holds the content. */
int extract_write_frame(const struct buffer *content, struct buffer *out, struct pmud_error *error);

/* Returns 0, and leaves it empty, if the descriptor is of anything but an extract. */
int extract_init(struct extract *extract, int fd, struct pmud_error *error);
void extract_deinit(struct extract *extract);

int extract_read_lines(const struct extract *extract, struct buffer *ret, struct pmud_error *error);
