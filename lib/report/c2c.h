/*
 * Cache lines that cores take from each other, with who touched which bytes of them. A line is
 * contended once a load has found it modified in another cache. The stores that caused that may
 * have been sampled long before, so accesses to the other lines wait in a log until the end.
 *
 * Accesses are kept apart by the memory_tables that they belong to, and the lines are made from two
 * of those: one of loads and one of stores.
 */
#pragma once

#include "lib/codec/data-src.h"
#include "lib/report/analysis.h"

enum {
	MEMORY_TABLES_BITS = 5,
	MEMORY_TABLES_MAX = 1 << MEMORY_TABLES_BITS
};

struct contention {
	struct hashmap lines;
	/* For each of the tables, and then with the chosen loads and stores side by side. */
	struct hashmap booked;
	struct hashmap accesses;
	struct hashmap threads;
	struct logged_access *log;
	size_t n_logged;
	bool log_overflowed;

	struct ranking top_lines;
	/* Those of the top lines, line by line. */
	struct access_row *shown;
	size_t n_shown;
	size_t n_omitted;
};

void contention_init(struct contention *contention);
void contention_deinit(struct contention *contention);

/*
 * mapping is that of the data address, or NULL. tables is the index of the sample's memory_tables.
 * These two fail only with -ENOMEM.
 */
int contention_add(struct contention *contention, struct analysis *analysis,
                   const struct record *record, const struct memory_access *access,
                   const struct map *mapping, uint32_t site, uint32_t tables);
int contention_rank(struct contention *contention, struct analysis *analysis, uint32_t load_tables,
                    uint32_t store_tables);

void contention_write(const struct contention *contention, struct analysis *analysis,
                      struct buffer *out);
