/*
 * Makes a block smaller without biasing what is reported from it.
 *
 * Rows are dropped by sampling them. A row that matters enough, by its samples, events or latency,
 * stays as it is. Each of the others stays with a chance in proportion to how much it matters, and
 * is scaled up to stand for those that go. They are picked at even steps through the tree of
 * stacks, so the total under a caller is nearly exact too.
 *
 * These stay exact for each window and event: the number of samples and of branches, their events,
 * and the same for those that are contended or mispredicted. A row's squares grow by the variance
 * that thinning adds, so a report's effectiveSamples say how far it can be trusted.
 */
#pragma once

#include "lib/history/sample-block.h"

/*
 * Leaves about rows_max rows, and at least one of each sort that stays exact. It rounds the block
 * first (see WINDOW_ROUNDED), which may be enough. Fails only with -ENOMEM.
 */
int sample_block_thin(struct sample_block *block, size_t rows_max);

/* The same, after it has merged the windows if each would be left with only a few rows. */
int sample_block_shrink(struct sample_block *block, size_t rows_max);
