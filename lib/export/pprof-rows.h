/*
 * The Sample messages of a pprof profile before they are encoded, and how to make them fewer.
 *
 * Heavy rows stay as they are. Light ones are put in groups of about equal weight. One row of each
 * group is picked, with a chance in proportion to its events, and stands for the group. So every
 * sample type keeps its exact total, stacks stay whole, and a function's events are an estimate
 * without bias.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pprof_row {
	/* The index of the event. Rows of different events are never merged. */
	uint32_t event;
	/* The row counts a branch's mispredictions, and is never merged with a row of samples. */
	bool is_misprediction;
	/* An index into the table of labels. Totals by labels stay exact, unless they are too many.
	 */
	uint32_t labels;
	/* The index of the stack's last node in the call tree, or of the branch's location. */
	uint32_t place;
	uint64_t count;
	/* The sum of the periods. */
	uint64_t events;
	/* The sum of the latencies, each times its period. */
	double latency;
};

struct pprof_rows {
	struct pprof_row *items;
	size_t count;
};

void pprof_rows_deinit(struct pprof_rows *rows);

/*
 * Sorts rows, and replaces the contents of thinned with at most rows_max of them, or one for each
 * event if that is more. The same seed gives the same choice. Fails only with -ENOMEM.
 */
int pprof_rows_thin(struct pprof_rows *rows, size_t rows_max, uint64_t seed,
                    struct pprof_rows *thinned);
