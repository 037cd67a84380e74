/*
 * Where an export's bytes go: a file, a client, or a compressor in front of either. Bytes go in
 * order and are never patched afterwards, so a sink need not seek. An implementation embeds this.
 */
#pragma once

#include "lib/base/buffer.h"

#include <pmud/error.h>
#include <stdint.h>

/* An export may read its source several times. */
struct progress {
	/* Counts from 1. */
	uint32_t pass;
	/* Read so far in this pass. */
	uint64_t samples;
	/* How many a pass has, or 0 during the first. */
	uint64_t total;
};

struct sink {
	/* Takes all the bytes, blocking if it must. */
	int (*write)(struct sink *sink, const void *bytes, size_t size, struct pmud_error *error);
	/* Called a few times a second while the source is read. A failure ends the export. */
	int (*advance)(struct sink *sink, const struct progress *progress,
	               struct pmud_error *error);

	/* Writers append here, and call sink_drain() between one item and the next. */
	struct buffer pending;
	uint64_t written;
};

enum {
	/* No write() is given more. */
	SINK_CHUNK_SIZE = 192 * 1024
};

void sink_deinit(struct sink *sink);

/* Writes what is pending, once that is worth a call. */
int sink_drain(struct sink *sink, struct pmud_error *error);
int sink_flush(struct sink *sink, struct pmud_error *error);
