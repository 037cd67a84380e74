/*
 * Blocks: all that a history holds, besides its clocks and the names of cgroups. A block is bytes
 * of one kind about one stretch of time in one boot. Only the code of its kind knows what they
 * mean. They are compressed with zstd and checksummed here.
 */
#pragma once

#include "lib/history/history-db.h"

/* These numbers are stored. Each has a row of operations in kinds.c. */
enum history_kind {
	HISTORY_COUNTERS = 1,
	/* Kinds of samples take the numbers from here on. */
	HISTORY_SAMPLES = 16,
	HISTORY_KINDS_END = 64,
};

enum {
	/* Before compression. */
	HISTORY_BLOCK_SIZE_MAX = 64 * 1024 * 1024,
	/* Levels are below this. */
	HISTORY_LEVELS = 8,
};

/* The cgroup of a block that is about the whole host, or about many cgroups. */
#define HISTORY_HOST UINT64_C(0)

/* In a filter. */
#define HISTORY_ANY_CGROUP UINT64_MAX

struct history_block {
	/* The row's ID. 0 for a block that has not been written. */
	uint64_t id;
	uint32_t kind;
	/* A cgroup's ID means something only together with the boot. See cgroups.h. */
	uint32_t boot;
	uint64_t cgroup;
	/* 0 as the daemon recorded it. The kind raises it as it merges blocks. */
	uint32_t level;
	/* Store time. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* Not compressed. */
	const void *data;
	size_t size;
};

struct history_filter {
	uint32_t kind;
	/* 0 for any. */
	uint32_t boot;
	uint64_t cgroup;
	/* Blocks that end after from_ns and start before to_ns. A to_ns of 0 is no limit. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* A bit for each level that is wanted, or 0 for all. */
	uint32_t levels;
	/* The blocks are not read: data is NULL, and size is what they take on disk. */
	bool without_data;
};

/*
 * The data is valid during the call, which may read other blocks but must not add or remove any.
 * -EBADMSG counts the block as damaged and goes on. Any other result but 0 ends the walk.
 */
typedef int (*history_block_visitor)(void *userdata, const struct history_block *block);

/* In the order of to_ns, unwritten blocks included. Returns what ended the walk, or 0. */
int history_blocks_visit(struct history_db *db, const struct history_filter *filter,
                         history_block_visitor visit, void *userdata);

/* The start of the oldest such block and the end of the newest. -ENODATA if there is none. */
int history_blocks_bounds(struct history_db *db, const struct history_filter *filter,
                          uint64_t *ret_from_ns, uint64_t *ret_to_ns);

/*
 * Both replace what is in out with a written block's data: that with the ID, or that with the same
 * kind, cgroup, level and to_ns. They fail with -ENODATA if there is none.
 */
int history_blocks_read(struct history_db *db, uint64_t id, struct buffer *out);
int history_blocks_find(struct history_db *db, const struct history_block *like,
                        struct buffer *out);

/* block->id is ignored. */
int history_blocks_add(struct history_db *db, const struct history_block *block);
int history_blocks_remove(struct history_db *db, uint64_t id);

/* One zstd frame with a checksum, as a block is stored. Both replace what is in out. */
int history_compress(struct history_db *db, const void *data, size_t size, struct buffer *out);
int history_decompress(struct history_db *db, const void *data, size_t size, struct buffer *out);
