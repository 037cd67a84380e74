/*
 * How often one program took each branch, and ran straight through each stretch between two: what
 * a feedback-directed optimiser wants. Addresses are the ELF file's own, whichever processes ran it
 * and wherever they had it mapped.
 */
#pragma once

#include "lib/export/export.h"

/* An address that is not in the program. */
#define BRANCH_PROFILE_OUTSIDE 0

/*
 * A sample weighs its period divided by the mean period. So these are plain counts where the period
 * is fixed, and in every case as large as optimisers expect. See branch_profile_round().
 */
struct taken_branch {
	/* From and to. */
	struct hash_key key;
	double count;
	double mispredicted;
};

struct fallthrough {
	/* A branch's target, and the address of the next branch that was taken. */
	struct hash_key key;
	/* By whether it was entered from its own function, or by a call or return from another. */
	double from_inside;
	double from_outside;
};

/* Both tables are sorted by key, and good only for hashmap_at(). */
struct branch_profile {
	/* The caller's choice: whether the stubs that lead to libraries are no part of the program.
	 */
	bool stubs_are_outside;

	struct hashmap branches;
	struct hashmap runs;
	/* Of the first executable segment. */
	uint64_t text_address;
};

#define BRANCH_PROFILE_EMPTY                                 \
	{                                                    \
		.branches = HASHMAP_OF(struct taken_branch), \
		.runs = HASHMAP_OF(struct fallthrough)       \
	}

void branch_profile_deinit(struct branch_profile *profile);

/* Replays the view once. Fails with -ENODATA, and the reason, if no branch is the program's. */
int branch_profile_collect(struct branch_profile *profile, struct export_input *input,
                           const struct export_options *options, struct pmud_error *error);

/* What was seen at all does not become 0, which would tell an optimiser that it never runs. */
uint64_t branch_profile_round(double count);
