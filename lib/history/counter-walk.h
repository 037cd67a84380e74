/*
 * Reads chunks in the order of time, and sums their ticks to intervals of a step. Queries, merging
 * and exports are all made of it. It holds the rows of one chunk, and the sums of one interval.
 */
#pragma once

#include "lib/history/bytes-table.h"
#include "lib/history/counter-chunk.h"
#include "lib/history/counter-query.h"
#include "lib/history/counter-sum.h"

struct counter_interval {
	uint32_t boot;
	/* Store time. */
	struct counter_tick bounds;
	uint64_t elapsed_ns;
	/* In no order. The visitor may sort them. */
	struct counter_sum **sums;
	size_t n_sums;
};

/* The caller fills in the members down to userdata, and zeroes the rest. */
struct counter_walk {
	struct history_db *db;
	/* NULL for all cgroups and all time. */
	const struct history_selection *selection;
	/* As in struct counter_query. */
	uint64_t step_ns;
	bool with_waits;
	/* A result other than 0 ends the walk. */
	int (*visit)(void *userdata, const struct counter_interval *interval);
	void *userdata;

	/* Some selected rows had been removed to make room. */
	bool met_evicted;
	/* The layouts, statuses and names of waits that have been met. */
	struct bytes_table texts;
	/* The interval being summed, if its elapsed_ns is not 0, and which step it is. */
	struct counter_interval interval;
	uint64_t step_number;
	struct hashmap sums;
};

void counter_walk_deinit(struct counter_walk *walk);

/* A history_block_visitor, for the blocks of HISTORY_HOST. */
int counter_walk_block(void *walk, const struct history_block *block);

/* Visits the last interval. */
int counter_walk_finish(struct counter_walk *walk);

/* Both of those, for the chunks in the selection's window. */
int counter_walk_selection(struct counter_walk *walk);

/* The shortest step of at least that length that a person would choose, such as 5 minutes. */
uint64_t counter_round_step(uint64_t least_ns);
