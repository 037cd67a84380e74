/*
 * Descends the top-down tree. Level 1 is measured, then the children of each node that passes its
 * threshold, and so on. Only the children of one node are counted at a time: the whole tree has
 * over a hundred events, and a PMU has four or eight counters.
 */
#pragma once

#include "cli/topdown/run.h"

/* The number of levels that a descent may measure: the tree's, or --level if that is less. */
uint64_t topdown_descent_levels(const struct topdown_run *run);

/*
 * Spends level_ns on each level. Each node that is reached gets the member "flagged", which says
 * whether it passes its threshold. Fails if level 1 has no value. Returns the exit status.
 */
int topdown_descent_run(struct topdown_run *run, uint64_t level_ns);

/* The end of the path through the largest flagged node of each level, or NULL if none is flagged.
 */
const json_t *topdown_descent_bottleneck(const struct topdown_run *run);
