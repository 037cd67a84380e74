/*
 * The upkeep of samples in a store: merging, naming, thinning and copying their blocks.
 *
 *     level   a block has     and is made                     its windows are
 *     0       one interval    by the daemon                   as recorded
 *     1       10 minutes      when those are over             as recorded
 *     2       an hour         when that is over, with names   as recorded
 *     3       a day           every 6 hours                   1 or 5 minutes, by their age
 *     4       a day           two days later                  15 minutes
 *
 * When room is short, the largest cgroups have their largest blocks thinned. Once that cannot go
 * further they lose their oldest rows, but the windows stay, so that a report can say so.
 */
#pragma once

#include "lib/history/kinds.h"

enum sample_level {
	SAMPLE_LEVEL_INTERVAL,
	SAMPLE_LEVEL_MINUTES,
	SAMPLE_LEVEL_HOUR,
	SAMPLE_LEVEL_DAY,
	SAMPLE_LEVEL_OLD_DAY,
	/* Blocks that could not be decoded, and those whose rows were dropped. Both stay as they
	 * are. */
	SAMPLE_LEVEL_DAMAGED = 6,
	SAMPLE_LEVEL_DROPPED,
};

/* For HISTORY_SAMPLES, and for each of the kinds after it. */
extern const struct history_kind_ops symbols_kind_ops;
extern const struct history_kind_ops sample_kind_ops;

/* The grid by which windows of that age are merged, or 0. */
uint64_t sample_width_at_age(uint64_t age_ns);

/* The operation coarsen() of sample_kind_ops, from sample-coarsening.c. */
int sample_blocks_coarsen(struct history_db *db, uint32_t kind, uint64_t now_ns);

struct sample_block;

/* Encodes the block, and adds it with the kind, boot, cgroup and level of like, unless it is empty.
 */
int sample_blocks_add(struct history_db *db, struct sample_block *block,
                      const struct history_block *like);
