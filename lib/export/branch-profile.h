/*
 * The input of a feedback-directed optimiser: how often one program took each branch, and how often
 * it ran each fall-through range, which is the code between two consecutive taken branches.
 * Addresses are the ELF file's virtual addresses, whichever processes ran it and wherever they
 * mapped it.
 */
#pragma once

#include "lib/export/export.h"

/* An address that is not in the program. */
#define BRANCH_PROFILE_OUTSIDE 0

/*
 * A sample's weight is its period divided by the mean period. With a fixed period the counts are
 * therefore plain counts, and otherwise they have the magnitude that optimisers expect.
 */
struct taken_branch {
	/* The source and target addresses. */
	struct hash_key key;
	double count;
	double mispredicted;
};

struct fallthrough {
	/* A branch's target, and the address of the next branch that was taken. */
	struct hash_key key;
	/* Counts for entry from the same function, and by a call or return from another. */
	double from_inside;
	double from_outside;
};

/* The tables are sorted by key, which breaks hashing: read them only with hashmap_at(). */
struct branch_profile {
	/*
	 * The caller sets this and zeroes the rest. If true, PLT stubs count as outside the
	 * program.
	 */
	bool excludes_plt;

	struct hashmap branches;
	struct hashmap fallthroughs;
	/* The address of the first executable segment. */
	uint64_t text_address;
};

void branch_profile_deinit(struct branch_profile *profile);

/* Replays the input once. Fails with -ENODATA, and says why, if no branch is in the program. */
int branch_profile_collect(struct branch_profile *profile, struct export_input *input,
                           struct pmud_error *error);

/* A nonzero count never rounds to 0, which would tell an optimiser that the code never runs. */
uint64_t branch_profile_round(double count);
