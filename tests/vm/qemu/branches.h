/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The branch predictor, which decides what the counters and the LBR report as mispredicted. */
#pragma once

#include "retired.h"

enum {
	PREDICTOR_ENTRIES = 4096
};

struct branch {
	uint64_t from, to;
	enum branch_type type;
	bool mispredicted;
};

struct predictor {
	/* One bit for each of the last conditional branches: whether it was taken. */
	uint8_t history;
	/* From 0, surely not taken, to 3, surely taken. */
	uint8_t confidence[PREDICTOR_ENTRIES];
	uint64_t last_target[PREDICTOR_ENTRIES];
};

/* Returns whether the branch was mispredicted, and learns from it. */
bool predictor_misses(struct predictor *predictor, const struct branch *branch);
