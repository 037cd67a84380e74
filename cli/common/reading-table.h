/*
 * The table that read, watch and stat print: a row for each counter and metric, with the reasons
 * for their states beneath it. The table of an interval also has a column of rates.
 */
#pragma once

#include "cli/common/table.h"
#include "lib/client/snapshot.h"

/* The optional columns that identify a row, as bits. */
enum reading_table_columns {
	/* The cgroup or the device. */
	READING_TABLE_NAME = 1 << 0,
	READING_TABLE_PROFILE = 1 << 1,
	READING_TABLE_ALL = READING_TABLE_NAME | READING_TABLE_PROFILE
};

/* Returns the exit status. */
int reading_table_print(const struct pmud_snapshot *snapshot, uint32_t columns);

/* The same for one of a series, which share table, so that each reason is printed once. */
int reading_table_print_next(struct table *table, const struct pmud_snapshot *snapshot,
                             uint32_t columns);
