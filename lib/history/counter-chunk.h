/*
 * A chunk: the counters of the whole host over some consecutive intervals, which are called ticks.
 *
 * It is one block of HISTORY_HOST, which lists the ticks and the "runs". A run is one series over
 * consecutive ticks. It has a row of numbers for each tick in which something was counted, so an
 * idle cgroup has a run and no rows. A cgroup's rows are in a block of its own, with the same level
 * and bounds, unless they are few. That block may be removed to make room.
 *
 * The daemon records chunks of one tick. docs/history-format.md has the bytes.
 */
#pragma once

#include "lib/history/blocks.h"
#include "lib/history/counter-layout.h"

enum {
	CHUNK_TICKS_MAX = 1024,
	CHUNK_RUNS_MAX = 2 * 1024 * 1024,
};

enum run_flags {
	/* The cgroup was removed in the last tick. */
	RUN_GONE = 1 << 0,
	/* It has not counters, but the time that the series waited for one cause. */
	RUN_WAIT = 1 << 1,
	/* Its rows are in the cgroup's own block, after those of its earlier runs. */
	RUN_APART = 1 << 2,
	RUN_FLAGS_END = 1 << 3,
};

/* A row's columns. N_COUNTER_FIELDS for each event follow. */
enum {
	/* How many of the run's ticks, since the last row, have no row. */
	COLUMN_SKIPPED,
	/* The number of the text that has the status. */
	COLUMN_STATUS,
	COLUMN_FIELDS,
	/* A wait has only this after the first. */
	COLUMN_WAIT_US = COLUMN_STATUS,
};

struct counter_tick {
	uint64_t from_ns;
	uint64_t to_ns;
	/* Online at its end. */
	uint32_t n_cpus;
};

struct counter_run {
	uint64_t cgroup;
	uint32_t flags;
	/* Numbers of texts. status is for the ticks without a row. For a wait it is its name. */
	uint32_t layout;
	uint32_t status;
	uint32_t first_tick;
	uint32_t n_ticks;
	uint32_t n_rows;
	/* As columns_encode() wrote them. With RUN_APART, only their size. */
	struct cursor rows;
};

/* It points into the block. */
struct parsed_chunk {
	struct counter_tick *ticks;
	size_t n_ticks;
	/* Layouts, statuses, and the names of waits: a cause and a path, which may be empty. */
	struct cursor *texts;
	size_t n_texts;
	/* Sorted by cgroup. */
	struct counter_run *runs;
	size_t n_runs;
};

/* Fails with -EBADMSG or -ENOMEM. Always deinit ret. */
int counter_chunk_parse(const struct history_block *block, struct parsed_chunk *ret);
void counter_chunk_deinit(struct parsed_chunk *chunk);
