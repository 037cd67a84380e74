/* The counter data that top shows: its rate tables, as of the newest interval. */
#pragma once

#include "cli/top/rate-table.h"
#include "lib/base/timestamp.h"

struct model {
	/*
	 * The tables of cgroups come before those of devices, each sorted by profile. None is
	 * empty.
	 */
	struct rate_table *tables;
	size_t n_tables;
	/*
	 * The current tick, which is the number of the newest interval. A cell from an earlier tick
	 * is out of date, and its value is not shown.
	 */
	uint64_t tick;
	/* Intervals that have passed during a pause. They become a gap in the history. */
	uint64_t n_skipped;
	/* The time and length of the newest interval. Both are 0 before the first. */
	int64_t time_ns;
	int64_t elapsed_ns;
};

void model_deinit(struct model *model);

/* Stores an interval. Tables, rows and cells may move or be freed. */
int model_update(struct model *model, const struct pmud_snapshot *snapshot);

/* Starts the next tick, which makes every cell out of date. */
void model_next_tick(struct model *model);

/* When the newest interval ended: the time of day, perhaps after the date. */
struct timestamp_text model_time(const struct model *model, bool with_date);

/* Fails unless name is "name" or a column of some table, or there are no tables yet. */
int model_check_sort(const struct model *model, const char *name, struct pmud_error *error);
