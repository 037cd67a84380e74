/*
 * The rates and metrics of one profile: a row for each of its cgroups, or for each of its devices,
 * and a column for each event and metric. A tick is the number of an interval, counted from 1.
 */
#pragma once

#include "lib/client/snapshot.h"

enum {
	HISTORY_LENGTH = 40
};

struct rate_column {
	char *name;
	/* "" for a plain number. */
	char *unit;
	/* The name, with the unit unless the values show it. */
	char *heading;
	bool is_metric;
	/* An event that counts nanoseconds. Its rate is shown as a percentage of one CPU. */
	bool is_time;
	bool is_percentage;
	/*
	 * The last tick with a value in this column, and a bit for each state that the column's
	 * cells were in at that tick.
	 */
	uint64_t tick;
	uint32_t states;
};

struct rate_cell {
	const struct rate_column *column;
	/* The first and the last tick at which the daemon reported this cell. */
	uint64_t first_tick;
	uint64_t tick;
	/* A rate per second, or a metric. NAN where it is unknown. */
	double value;
	/* For a counter, the state from the daemon. For a metric, see derive_metric_state(). */
	enum pmud_state state;
	/* runningNs divided by enabledNs, or NAN. */
	double running;
	/* The daemon's reason for the state, or NULL. */
	char *reason;
	/* A ring, indexed by tick. NAN where the state was neither counted nor estimated. */
	float history[HISTORY_LENGTH];
};

struct rate_row {
	/* What it is shown as, if it is in a pod or a container that has a name. Otherwise NULL. */
	char *label;
	bool gone;
	uint64_t tick;
	/* Devices of one profile need not have the same columns. */
	struct rate_cell *cells;
	size_t n_cells;
	/* A path or a device, as the daemon wrote it. */
	char name[];
};

struct rate_table {
	char *profile;
	bool of_devices;
	/* The first event, the metrics, and then the other events. */
	struct rate_column **columns;
	size_t n_columns;
	/* Sorted by name, with each cgroup just before its descendants. */
	struct rate_row **rows;
	size_t n_rows;
};

void rate_table_deinit(struct rate_table *table);

/* Stores one reading of the snapshot in its row. */
int rate_table_update(struct rate_table *table, const struct pmud_snapshot *snapshot,
                      const struct decoded_reading *reading, uint64_t tick);

/* Removes the rows, columns and cells that were not updated at this tick. */
void rate_table_prune(struct rate_table *table, uint64_t tick);

/* Each gives NULL if there is none. */
const struct rate_row *rate_table_row(const struct rate_table *table, const char *name);
const struct rate_column *rate_table_column(const struct rate_table *table, const char *name);
const struct rate_cell *rate_row_cell(const struct rate_row *row, const struct rate_column *column);

/* The column to sort by: the named one, NULL for "name", or else the default. name may be NULL. */
const struct rate_column *rate_table_sort_column(const struct rate_table *table, const char *name);

/* Compares like strcmp(), in the order of the rows. */
int rate_table_compare_names(const char *a, const char *b);
