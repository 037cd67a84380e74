/*
 * Blocks of samples in the daemon's memory, compressed, with times in CLOCK_MONOTONIC. They are
 * those that are not on their way to the disk: all of them if there is no store, and otherwise
 * those of the current interval, or of the time for which the disk has failed.
 */
#pragma once

#include "daemon/sample/store/cgroup-accounts.h"
#include "lib/history/block-fields.h"
#include "lib/history/blocks.h"
#include "lib/perf/sample-kind.h"

struct summed_block {
	enum sample_kind kind;
	/* For the host the ID is HISTORY_HOST, and the path is empty. */
	struct cgroup_key cgroup;
	uint64_t from_ns;
	uint64_t to_ns;
	/* Both are in this allocation. */
	const char *path;
	const char *data;
	size_t size;
	/* A worker has made it, or has replaced it with another. */
	bool is_new;
	bool is_removed;
};

struct summed_blocks {
	struct summed_block **items;
	size_t count;
	/* The memory that they take. */
	size_t bytes;
};

void summed_blocks_deinit(struct summed_blocks *blocks);

/* Copies the block with its path and data. NULL if out of memory. */
struct summed_block *summed_blocks_add(struct summed_blocks *blocks,
                                       const struct summed_block *block);

/* Frees those that have is_removed. */
void summed_blocks_sweep(struct summed_blocks *blocks);

size_t summed_block_bytes(const struct summed_block *block);

/* ret points into room. Fails with -ENOMEM. */
int summed_block_expand(const struct summed_block *block, struct buffer *room,
                        struct history_block *ret);

/* Replaces what is in out with one zstd frame. Fails with -ENOMEM. */
int summed_compress(const void *data, size_t size, struct buffer *out);

/*
 * In a worker: writes which blocks are new and which are removed, for the daemon. Removed blocks
 * must not have been swept.
 */
void summed_blocks_write_changes(const struct summed_blocks *blocks, struct buffer *out);

/* In the daemon, whose list must be as it was at the fork. It does all or nothing. */
int summed_blocks_read_changes(struct summed_blocks *blocks, struct cursor *in);
