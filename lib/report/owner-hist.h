/*
 * The samples of each function, divided among their owners. The rows of one function add up to its
 * row in the report's table of symbols.
 */
#pragma once

#include "lib/report/hist.h"
#include "lib/report/owners.h"

/* In place of a symbol's index: all of an owner's samples. */
#define OWNER_HIST_ALL UINT32_MAX

/* The key is the indexes of the symbol and of the owner. */
struct owner_hist_entry {
	struct hash_key key;
	struct hist_stat self;
	/* Including everything that the function called. Only the stacks report sets it. */
	struct hist_stat total;
};

struct owner_hist {
	struct hashmap entries;
	/* After owner_hist_sort(): the entries by symbol, and within a symbol largest first. */
	const struct owner_hist_entry **sorted;
	size_t n_sorted;
};

#define OWNER_HIST_EMPTY                                       \
	{                                                      \
		.entries = HASHMAP_OF(struct owner_hist_entry) \
	}

void owner_hist_deinit(struct owner_hist *hist);

/* Adds samples that were taken in the function itself. These fail only with -ENOMEM. */
int owner_hist_add_self(struct owner_hist *hist, uint32_t symbol, uint32_t owner,
                        const struct hist_stat *stat);

/* Adds samples that have the function anywhere in their callchain. */
int owner_hist_add_total(struct owner_hist *hist, uint32_t symbol, uint32_t owner,
                         const struct hist_stat *stat);

/*
 * Orders each function's owners by their total, or else by their own samples in it, and leaves out
 * those that have none. It must be called again after an addition.
 */
int owner_hist_sort(struct owner_hist *hist, bool by_total);

/* Writes a symbol's largest owners as the member "owners", and returns how many it left out. */
size_t owner_hist_write(const struct owner_hist *hist, const struct owners *owners, uint32_t symbol,
                        size_t limit, struct buffer *out);
