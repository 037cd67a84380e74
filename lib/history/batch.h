/*
 * A batch: what the daemon records in one interval, on its way to the store. Its times are
 * CLOCK_MONOTONIC, since only the store can tell the boot's number and the store time.
 *
 * Batches follow each other in time, so one that begins before a store ends is in it already.
 */
#pragma once

#include "lib/history/block-fields.h"
#include "lib/history/blocks.h"
#include "lib/history/cgroups.h"

struct history_batch {
	struct timeline_interval interval;
	struct buffer cgroups;
	struct buffer blocks;
	/* The batch's clock in the history that it is being added to. */
	struct timeline_clock clock;
};

void history_batch_deinit(struct history_batch *batch);

/* Both copy their argument, and ignore its boot. The buffers record a failure. */
void history_batch_add_cgroup(struct history_batch *batch, const struct history_cgroup *cgroup);
void history_batch_add_block(struct history_batch *batch, const struct history_block *block);

/* Each takes the next from a cursor over that buffer, in store time. Returns false at the end. */
bool history_batch_next_cgroup(const struct history_batch *batch, struct cursor *in,
                               struct history_cgroup *ret);
bool history_batch_next_block(const struct history_batch *batch, struct cursor *in,
                              struct history_block *ret);

/* Call it in a transaction. After a failure, db->timeline must be loaded again. */
int history_batch_write(const struct history_batch *batch, struct history_db *db);

/* Lets a reader see the batch as if it had been written. Its buffers must outlive db. */
int history_db_add_unwritten(struct history_db *db, const struct history_batch *batch);
