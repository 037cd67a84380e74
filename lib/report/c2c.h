/*
 * Cache-to-cache analysis, as in perf c2c: the contended cache lines, and which thread and code
 * accessed which bytes of them. A line is contended once an access has found it modified in another
 * cache (HITM), or got it from a peer. The stores that caused that may have been sampled long
 * before, so accesses to lines that are not yet contended are kept in a log until c2c_rank().
 * If the source can be replayed, the log stays short: once it is full, the pass only looks for
 * contended lines. If it finds any, a second pass is made, which knows them from the start.
 *
 * Accesses are summed separately for each struct memory_tables. The result is made from two of
 * those: one of loads and one of stores.
 */
#pragma once

#include "lib/report/analysis.h"

enum {
	MEMORY_TABLES_BITS = 5,
	MEMORY_TABLES_MAX = 1 << MEMORY_TABLES_BITS
};

struct c2c {
	struct hashmap lines;
	/* The accesses to contended lines, summed for each struct memory_tables. */
	struct hashmap by_tables;
	/* The same for the chosen loads and stores, side by side. */
	struct hashmap accesses;
	struct hashmap threads;
	struct logged_access *log;
	size_t n_logged;
	bool log_overflowed;
	/* The log is full, and the source can be replayed. */
	bool only_finds_lines;
	bool is_second_pass;

	struct ranking top_lines;
	/* The accesses to the top lines, ordered by line. */
	struct c2c_access *shown;
	size_t n_shown;
	size_t n_omitted;
};

void c2c_init(struct c2c *c2c);
void c2c_deinit(struct c2c *c2c);

/*
 * After the first pass: returns 1 if a second is needed, for which it has set up next, or 0, or
 * -ENOMEM.
 */
int c2c_prepare_repeat(const struct c2c *c2c, struct c2c *next);

/* Whether c2c_add() has a use for such an access. */
static inline bool c2c_wants(const struct c2c *c2c, const struct memory_access *access)
{
	return access->hitm || access->peer ||
	       (!c2c->only_finds_lines && access->operation != MEMORY_OPERATION_UNKNOWN);
}

/*
 * map contains the data address, or is NULL. tables is the index of the sample's memory_tables.
 * c2c_add() and c2c_rank() fail only with -ENOMEM.
 */
int c2c_add(struct c2c *c2c, struct analysis *analysis, const struct record *record,
            const struct memory_access *access, const struct map *map, uint32_t location,
            uint32_t tables);
int c2c_rank(struct c2c *c2c, struct analysis *analysis, uint32_t load_tables,
             uint32_t store_tables);

void c2c_write(const struct c2c *c2c, struct analysis *analysis, struct buffer *out);
