/*
 * Readings as comma-separated values (RFC 4180): a row for each counter and metric. pmuctl(1)
 * describes the columns. No cell has a control character, or is a formula to a spreadsheet.
 */
#pragma once

#include "lib/client/snapshot.h"

void reading_csv_print_heading(void);

/* Unless it is NULL, only the events and metrics for which it is true are printed. */
typedef bool (*reading_csv_filter)(const void *context, const char *name);

/* Returns the exit status. */
int reading_csv_print(const struct pmud_snapshot *snapshot, reading_csv_filter filter,
                      const void *context);
