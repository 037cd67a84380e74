/*
 * One table of two reports, with the rows that are about the same thing put side by side. Functions
 * are matched by their stable names. A function's file only tells apart those of one name, so a
 * program may be renamed between the sides.
 */
#pragma once

#include "cli/diff/significance.h"
#include "lib/base/string-pool.h"

#include <stdbool.h>

struct tally_row {
	struct hash_key key;
	/* As they are shown. Either may be NULL. The file is that of the later side, if it has one.
	 */
	const char *name;
	const char *file;
	struct period_sums sums[N_SIDES];
	/* The events of the largest of the report's rows that were added up in sums. */
	double largest[N_SIDES];
	/* The row has been added to another. */
	bool is_merged;
};

struct tally {
	/* Each is a struct tally_row. */
	struct hashmap rows;
	struct string_pool strings;
	/* All the samples that shares are of. */
	struct period_sums wholes[N_SIDES];
	/* How many events a row may lack, as when the report left out its smallest rows. */
	double unlisted[N_SIDES];
	/* Memory ran out. */
	bool failed;
};

#define TALLY_EMPTY ((struct tally){ .rows = HASHMAP_OF(struct tally_row) })

void tally_deinit(struct tally *tally);

/* symbol and file may be empty. file must outlive the tally. Add the earlier side first. */
void tally_add_function(struct tally *tally, enum diff_side side, const char *symbol,
                        const char *file, struct period_sums sums);

/* For any other row, which is matched by its very name. */
void tally_add(struct tally *tally, enum diff_side side, const char *name, struct period_sums sums);

/* Call it after the last row. It pairs the functions that have moved to another file. */
void tally_finish(struct tally *tally);
