/*
 * Makes a chunk (see counter-chunk.h) from readings that come tick by tick. Like a buffer, it
 * records a failed allocation, and only counter_builder_finish() reports it.
 */
#pragma once

#include "lib/history/bytes-table.h"
#include "lib/history/counter-chunk.h"

/* One that is all zero is empty. */
struct counter_builder {
	struct counter_tick *ticks;
	size_t n_ticks;
	struct bytes_table texts;
	struct growing_run *runs;
	size_t n_runs;
	/* The latest run of each series and of each wait. */
	struct hashmap latest;
	/* About how much memory the rows take. */
	size_t size;
	bool failed;
};

/* One series in one tick. */
struct series_row {
	uint64_t cgroup;
	/* Numbers from counter_builder_add_text(). */
	uint32_t layout;
	uint32_t status;
	/* N_COUNTER_FIELDS for each event. */
	const uint64_t *fields;
	size_t n_events;
	bool gone;
};

void counter_builder_deinit(struct counter_builder *builder);

/* Starts the next tick, which the rows and waits that follow belong to. */
void counter_builder_add_tick(struct counter_builder *builder, const struct counter_tick *tick);

/* Returns the number of an encoded layout or status. */
uint32_t counter_builder_add_text(struct counter_builder *builder, struct cursor text);

void counter_builder_add_row(struct counter_builder *builder, const struct series_row *row);

/*
 * Adds that the row's series waited so long, for a cause and maybe behind a cgroup, whose path is
 * otherwise NULL. It is kept in microseconds. Each pair may come once in a tick.
 */
void counter_builder_add_wait(struct counter_builder *builder, const struct series_row *row,
                              const char *cause, const char *behind, uint64_t ns);

/* Hands over the chunk's blocks, if it has any tick, and leaves the builder empty. */
int counter_builder_finish(struct counter_builder *builder, uint32_t boot, uint32_t level,
                           history_block_visitor add, void *userdata);
