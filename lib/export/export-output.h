/*
 * Where an export's bytes go: a file, a client, or a compressor in front of either. Bytes go in
 * order and are never patched afterwards, so a sink need not seek. An implementation embeds this.
 */
#pragma once

#include "lib/base/buffer.h"

#include <pmud/error.h>
#include <stdint.h>

/* An export may read its source several times. */
struct export_progress {
	/* Counts from 1. */
	uint32_t pass;
	/* Read so far in this pass. */
	uint64_t samples;
	/* How many a pass has, or 0 during the first. */
	uint64_t total;
};

struct export_output {
	/* Takes all the bytes, blocking if it must. */
	int (*write)(struct export_output *output, const void *bytes, size_t size,
	             struct pmud_error *error);
	/* Called a few times a second while the source is read. A failure ends the export. */
	int (*report_progress)(struct export_output *output, const struct export_progress *progress,
	                       struct pmud_error *error);

	/* Writers append here, and call export_output_flush_if_full() between one item and the
	 * next. */
	struct buffer pending;
	uint64_t written;
};

enum {
	/* No write() is given more. */
	EXPORT_OUTPUT_CHUNK_SIZE = 192 * 1024
};

void export_output_deinit(struct export_output *output);

/* Writes what is pending, once that is worth a call. */
int export_output_flush_if_full(struct export_output *output, struct pmud_error *error);
int export_output_flush(struct export_output *output, struct pmud_error *error);
