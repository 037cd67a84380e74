/* Which tables of each kind of report are compared, and how their rows are read from its JSON. */
#pragma once

#include "cli/diff/tally.h"
#include "lib/perf/sample-kind.h"

#include <jansson.h>

struct compared_table {
	/* The kind of report that has it, or SAMPLE_ANY. */
	enum sample_kind kind;
	/* The member of the comparison's JSON, and the title and the heading of its text. */
	const char *key;
	const char *title;
	const char *heading;
	/* Its rows have "symbol" and "file". The others have "name". */
	bool is_of_functions;
	/* Rows that are matched to one function may have samples in common. */
	bool rows_overlap;
	/* Its events are those of the sampled event, so a rate of them has a meaning. */
	bool has_rates;
	/* Adds one side's rows. It leaves that side's whole at 0 if the report lacks the table. */
	void (*read)(struct tally *tally, enum diff_side side, const json_t *report,
	             const json_t *other);
};

/* The first is that of the functions. The last has no key. */
extern const struct compared_table compared_tables[];

static inline bool compared_table_is_for(const struct compared_table *table, enum sample_kind kind)
{
	return table->kind == kind || table->kind == SAMPLE_ANY;
}
