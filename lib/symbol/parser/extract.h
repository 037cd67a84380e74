/*
 * An extract holds what reports need from an ELF file, and can be used in place of the file:
 *
 *     EXTRACT_MAGIC, a zstd frame of symbols, and a zstd frame of source lines
 *
 * The first frame has the file's headers, notes and symbol tables as ranges of its bytes, so the
 * code that reads an ELF file reads those too. It also has the ranges of the file's unwind
 * entries, and may have the bytes of a debug file and the list of go-functions.h. The second has a
 * line table: see line-table.h. It is missing if it could not be made or kept.
 *
 * Only the symbol parser writes and reads extracts, and it trusts them no more than ELF files.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/symbol/parser/fde-list.h"

/* An ELF file, with zeros for all that was left out. */
struct extract_image {
	char *bytes;
	size_t size;
};

struct extract {
	/* The mapped file. NULL if it is not an extract. */
	void *bytes;
	size_t size;
	struct extract_image image;
	/* Its debug file. bytes is NULL if the extract has none. */
	struct extract_image debug;
	/* See go-functions.h. Empty unless the file is a stripped Go program. */
	struct buffer go_functions;
	struct fde_list fdes;
};

/* Appends the frame of symbols. debug may be NULL. */
int extract_write_symbols(Elf *elf, Elf *debug, struct buffer *out, struct pmud_error *error);

/* Appends one frame that holds the content. */
int extract_write_frame(const struct buffer *content, struct buffer *out, struct pmud_error *error);

/*
 * Opens an extract as the ELF file that it stands for. For an ELF file itself, it leaves the zeroed
 * struct empty. The struct must outlive *ret, which must be ended even after a failure.
 */
int extract_open_elf(struct extract *extract, int fd, Elf **ret, struct pmud_error *error);
void extract_deinit(struct extract *extract);

/* Decompresses the line table. */
int extract_read_lines(const struct extract *extract, struct buffer *ret, struct pmud_error *error);
