/*
 * The text of `pmuctl history`. A few cgroups each get a table with all their series. Of many,
 * there is a table for each profile's first event, or for each that was chosen, with the busiest
 * cgroups.
 */
#pragma once

#include "cli/history/series-set.h"

/* About how many intervals the charts have room for. */
size_t chart_page_columns(void);

/* The set must have a series. Takes --event and --limit from the invocation. Returns the exit
 * status. */
int chart_page_print(const struct series_set *set, const struct invocation *invocation,
                     const struct time_window *window);
