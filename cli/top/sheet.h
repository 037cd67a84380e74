/*
 * What one profile says of its cgroups, or of its devices: a row for each, and a cell for each
 * event and metric. Time is counted in ticks, one to an interval, from 1.
 */
#pragma once

#include "cli/top/interval.h"

enum {
	HISTORY_LENGTH = 40
};

struct column {
	char *name;
	/* "" for a plain number. */
	char *unit;
	bool is_metric;
	uint64_t tick;
};

struct cell {
	const struct column *column;
	uint64_t first_tick;
	uint64_t tick;
	/* A rate per second, or a metric. NAN where it is unknown. */
	double value;
	/* A metric is estimated if any event of its reading is. */
	enum pmud_state state;
	/* The share of the time on the hardware, or NAN. */
	double running;
	char *reason;
	/* By tick. NAN where the value was not whole. */
	float history[HISTORY_LENGTH];
};

struct row {
	/* A path or a device, as the daemon wrote it. */
	char *name;
	bool gone;
	uint64_t tick;
	/* Devices of one profile need not have the same columns. */
	struct cell *cells;
	size_t n_cells;
};

struct sheet {
	char *profile;
	bool of_devices;
	/* The first event, the metrics, and then the other events. */
	struct column **columns;
	size_t n_columns;
	/* By name, with each cgroup just before its descendants. */
	struct row **rows;
	size_t n_rows;
};

void sheet_deinit(struct sheet *sheet);

int sheet_take(struct sheet *sheet, const struct interval *interval, const struct reading *reading,
               uint64_t tick);

/* Forgets the rows, columns and cells that this tick did not have. */
void sheet_sweep(struct sheet *sheet, uint64_t tick);

/* Each gives NULL if there is none. */
const struct row *sheet_row(const struct sheet *sheet, const char *name);
const struct column *sheet_column(const struct sheet *sheet, const char *name);
const struct cell *row_cell(const struct row *row, const struct column *column);

/* The one that is named, or NULL for "name", or else the default. name may be NULL. */
const struct column *sheet_sort_column(const struct sheet *sheet, const char *name);

/* Orders paths as the rows are. */
int sheet_compare_names(const char *a, const char *b);
