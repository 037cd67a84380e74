/*
 * The sums of the branches report: taken branches by edge (source and target) and by kind, and the
 * basic blocks between them. A block runs from one branch's target to the next branch, whose entry
 * has the block's cycles.
 *
 * The same few entries fill most branch stacks. So equal entries are first summed as one pending
 * branch, which is decoded and looked up only once. Its rows exist from then on, in the order of
 * their first entries, but their sums are complete only after branch_hist_flush().
 */
#pragma once

#include "lib/report/analysis.h"

enum {
	BRANCH_HIST_PENDING_MAX = 8192,
	BRANCH_HIST_SLOT_BITS = 14
};

/*
 * Each branch entry is weighted by the period of its sample. The latency in stat is the entry's
 * cycles. Its squares are not used.
 */
struct branch_sums {
	struct hist_stat stat;
	/* The sum of the periods of the entries that say whether they were predicted. */
	uint64_t prediction_events;
	uint64_t mispredicted;
	uint64_t mispredicted_events;
	uint64_t in_transaction;
	uint64_t aborted;
	uint64_t aborted_events;
};

struct branch_edge {
	struct hash_key key;
	struct branch_sums sums;
	/* The last known kind of its entries. */
	uint8_t kind;
};

struct branch_hist {
	/* A struct branch_edge by the locations of the source and the target. */
	struct hashmap edges;
	/* A struct branch_edge by kind. */
	struct hashmap kinds;
	/* A struct hist_entry by the locations of a block's first instruction and of its branch. */
	struct hashmap blocks;
	uint64_t empty_entries;

	struct pending_branch *pending;
	size_t n_pending;
	/* The analysis.generation in which they were looked up. */
	uint64_t generation;
	/* By a hash of a pending branch's key: a guess at its index. */
	uint16_t slots[1 << BRANCH_HIST_SLOT_BITS];
};

/* The struct must be zeroed. */
void branch_hist_init(struct branch_hist *hist);
void branch_hist_deinit(struct branch_hist *hist);

/* Add a sample's branch stack, and a RECORD_BRANCH_SUM. Both fail only with -ENOMEM. */
int branch_hist_add_stack(struct branch_hist *hist, struct analysis *analysis,
                          const struct record *record);
int branch_hist_add_sum(struct branch_hist *hist, struct analysis *analysis,
                        const struct record *record);

/* Adds the pending branches to their rows. */
void branch_hist_flush(struct branch_hist *hist);

void branch_sums_merge(struct branch_sums *sums, const struct branch_sums *other);
