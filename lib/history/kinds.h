/*
 * What the store needs from the code of each kind of block. Several kinds may share one table.
 *
 * The store itself removes the blocks that are older than Retention=. Above DiskMax= it has the
 * largest kind coarsened. If that cannot go further, it removes the oldest blocks of a cgroup that
 * takes too much, or else the oldest of all.
 *
 * Each operation may be NULL. All but copy() run in the writer, in a transaction of their own, and
 * should take no more than about a second.
 */
#pragma once

#include "lib/history/blocks.h"
#include "lib/history/cgroups.h"

struct history_kind_ops {
	/*
	 * Routine merging, such as of the daemon's blocks into one for each cgroup. It is called
	 * after each batch, so it must be cheap when there is nothing to do. now_ns is store time.
	 * Returns 1 if it has done something, and is then called again.
	 */
	int (*compact)(struct history_db *db, uint32_t kind, uint64_t now_ns);
	/* Gives up some detail, oldest first, to save room. Returns 0 if it has none to give up. */
	int (*coarsen)(struct history_db *db, uint32_t kind, uint64_t now_ns);
	/*
	 * For `export history`: adds the selected data to another history, without what the
	 * selection's tenant may not see. That has the clocks and the selected cgroups already, and
	 * the same store time. Returns 1 if there was any.
	 */
	int (*copy)(struct history_db *db, uint32_t kind, const struct history_selection *selection,
	            struct history_db *to);
};

/* NULL for a number that is no kind. */
const struct history_kind_ops *history_kind_ops(uint32_t kind);
