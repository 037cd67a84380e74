/*
 * The destination of an export: a file in pmuctl, or a client's connection in the daemon. Bytes are
 * written in order and never patched afterwards, so it need not be seekable. An implementation
 * embeds this struct and sets the two callbacks.
 */
#pragma once

#include "lib/base/buffer.h"

#include <pmud/error.h>
#include <stdint.h>

/* How far an export has got. It may read its source in several passes. */
struct export_progress {
	/* Counts from 1. */
	uint32_t pass;
	/* The samples read so far in this pass. */
	uint64_t samples;
	/* The samples in a whole pass, or 0 during the first. */
	uint64_t total;
};

struct export_output {
	/* Writes all the bytes, blocking if necessary. */
	int (*write)(struct export_output *output, const void *bytes, size_t size,
	             struct pmud_error *error);
	/* Called a few times a second while the source is read. A failure ends the export. */
	int (*report_progress)(struct export_output *output, const struct export_progress *progress,
	                       struct pmud_error *error);

	/* Formats append here, and call export_output_flush_if_full() after each item. */
	struct buffer pending;
	uint64_t written;
};

enum {
	/* The most that one call of write() is given. */
	EXPORT_OUTPUT_CHUNK_SIZE = 192 * 1024
};

void export_output_deinit(struct export_output *output);

/* Both write the pending bytes, but the first only if there are enough to be worth a call. */
int export_output_flush_if_full(struct export_output *output, struct pmud_error *error);
int export_output_flush(struct export_output *output, struct pmud_error *error);
