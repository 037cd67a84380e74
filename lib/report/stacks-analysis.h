/*
 * The stacks report: the cost of each symbol by itself, and including everything that it called.
 * This is the state of stacks_analysis, on which the off-CPU report builds.
 */
#pragma once

#include "lib/report/analysis.h"
#include "lib/report/call-tree.h"

struct stacks_report {
	struct call_tree calls;
	/* The node of the sample that was added last. */
	uint32_t last_leaf;
	/* In a report by owner: a struct hist_entry by a callchain's last node and by owner. */
	struct hashmap owned_chains;
	/* Of the analysis's locations. Empty unless the report is with instructions. */
	struct ranking top_instructions;
};
