/*
 * Fits summed blocks into a number of bytes, by merging and thinning them. It runs in a worker.
 *
 * The bytes are shared out evenly at three levels: among the subtrees that profiles match, among
 * each one's streams, which are the kinds of each cgroup, and among each stream's slots of time.
 * Whoever needs less than an even share keeps all, and leaves the rest to the others.
 */
#pragma once

#include "daemon/history/summed-blocks.h"
#include "lib/history/sample-block.h"

struct summed_budget {
	size_t bytes;
	/* A stream's blocks are merged if they end in the same slot. */
	uint64_t slot_ns;
	/* So many may stay apart in a slot that is within its share. */
	size_t blocks_max;
	/* It is raised to the end of any block that is dropped, because even one row is too much.
	 */
	uint64_t dropped_ns;
};

/* Marks the blocks that it replaces, and adds new ones. Fails with -ENOMEM. */
int summed_budget_apply(struct summed_budget *budget, struct summed_blocks *blocks);

/* Adds the block as a new one, with the kind, cgroup and path of like. */
int summed_blocks_pack(struct summed_blocks *blocks, struct sample_block *block,
                       struct summed_block like);
