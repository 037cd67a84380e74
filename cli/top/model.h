/* All that top knows of the counters: the sheets, as of the newest interval. */
#pragma once

#include "cli/top/sheet.h"

struct board {
	/* Those of cgroups first, and then by profile. None is empty. */
	struct sheet *sheets;
	size_t n_sheets;
	/* The present. A cell of an earlier tick is out of date, and its value is not shown. */
	uint64_t tick;
	/* Intervals that passed while the board stood still. */
	uint64_t n_skipped;
	/* Of the newest interval. Both are 0 before the first. */
	int64_t time_ns;
	int64_t elapsed_ns;
};

void board_deinit(struct board *board);

/* Sheets, rows and cells may move or go. */
int board_take(struct board *board, const struct interval *interval);

/* An interval has passed, and the daemon has said nothing. */
void board_miss(struct board *board);

/* Fails unless it is "name" or some sheet's column, or the board is empty. */
int board_check_sort(const struct board *board, const char *name, struct pmud_error *error);
