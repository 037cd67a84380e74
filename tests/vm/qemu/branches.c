/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A conditional branch is predicted from its address and the last eight outcomes ("gshare"), so a
 * short pattern is learnt and a random branch misses half of the time. An indirect branch is
 * expected to go where it went last. Direct jumps, calls and returns never miss.
 */
#include "qemu/osdep.h"

#include "branches.h"

enum {
	WEAKLY_TAKEN = 2,
	SURELY_TAKEN = 3
};

static bool direction_misses(struct predictor *predictor, uint64_t from, bool taken)
{
	/* The shift keeps the branches of one loop from sharing entries. */
	const size_t index = (from ^ predictor->history << 4) % PREDICTOR_ENTRIES;
	uint8_t *confidence = &predictor->confidence[index];
	const bool predicted = *confidence >= WEAKLY_TAKEN;

	if (taken)
		*confidence += *confidence < SURELY_TAKEN;
	else
		*confidence -= *confidence > 0;
	predictor->history = predictor->history << 1 | taken;
	return predicted != taken;
}

static bool target_misses(struct predictor *predictor, const struct branch *branch)
{
	uint64_t *last = &predictor->last_target[branch->from % PREDICTOR_ENTRIES];
	const uint64_t predicted = *last;

	*last = branch->to;
	return predicted != branch->to;
}

bool predictor_misses(struct predictor *predictor, const struct branch *branch)
{
	switch (branch->type) {
	case BRANCH_CONDITIONAL:
	case BRANCH_NOT_TAKEN:
		return direction_misses(predictor, branch->from,
		                        branch->type == BRANCH_CONDITIONAL);
	case BRANCH_INDIRECT_JUMP:
	case BRANCH_INDIRECT_CALL:
		return target_misses(predictor, branch);
	default:
		return false;
	}
}
