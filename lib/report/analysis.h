/*
 * An analysis is the part of a report that depends on the kind of sample. This header has the
 * interface that each kind implements in KIND-analysis.c, and the state and the tables that all
 * kinds share. A location is a code address that was added to the symbolizer, and is referred to by
 * its index there.
 */
#pragma once

#include "lib/perf/sample-kind.h"
#include "lib/report/hist.h"
#include "lib/report/owner-hist.h"
#include "lib/report/ranking.h"
#include "lib/report/sample-warnings.h"
#include "lib/symbol/symbolizer.h"

/* The samples whose ip is at one location. */
struct location_hist_entry {
	struct hash_key key;
	struct hist_stat stat;
	uint32_t location;
	/* In a memory report: the hint for hist_ensure() of the mapping that it accesses. */
	uint32_t mapping_hint;
};

/* The samples of one symbol. The key is its index. */
struct symbol_hist_entry {
	struct hash_key key;
	struct hist_stat self;
	/* Including everything that it called. Only the stacks report sets it. */
	struct hist_stat total;
};

/* The most rows that each table may have. */
struct row_limits {
	size_t symbol_rows;
	/* The rows of accesses under each cache line. */
	size_t accesses;
	/* Every other table. */
	/* For each function. */
	size_t owners;
	size_t others;
};

struct analysis {
	struct record_source *source;
	struct maps *maps;
	/* From 1. It rises whenever what is cached about an address may have become wrong. */
	uint64_t generation;
	struct symbolizer *symbolizer;
	struct row_limits limits;
	/* See struct report_options. */
	bool with_trees;
	bool with_instructions;
	/*
	 * A struct location_hist_entry by DSO and offset, which saves a look-up in the symbolizer
	 * for each sample.
	 */
	struct hashmap locations;
	/* The sum of the periods of the samples in locations. */
	uint64_t events;
	/* A struct symbol_hist_entry for each symbol, once the locations are resolved. */
	struct hashmap symbol_hist;
	/* The elements of the JSON array "omitted": how many rows each table lost to its limit. */
	struct buffer omitted;
	struct sample_warnings warnings;

	/* NULL unless the report is by owner. The members after it are unused then. */
	struct owners *owners;
	/* The index of the owner of the sample that is being added. */
	uint32_t owner;
	/* A struct hist_entry by owned_location_key() and owner. */
	struct hashmap owned_locations;
	/* The set of tables that symbol_hist is of. Only a memory report has more than set 0. */
	uint32_t table_set;
	/* The same samples as in symbol_hist. */
	struct owner_hist owner_hist;
};

/* The functions that can fail return -ENOMEM. state starts as state_size zeroed bytes. */
struct analysis_kind {
	/* How well an event suits the kind. A report uses the events with the highest score. */
	int (*score_evsel)(const struct evsel *evsel);
	/*
	 * The analysis has separate tables for each event, so the events need not count the same
	 * thing.
	 */
	bool separates_evsels;
	/* It sums the samples by location itself, and rank() ends with analysis_restrict(). */
	bool sums_locations;
	size_t state_size;
	void (*init)(void *state);
	void (*deinit)(void *state);
	/* Adds a sample. location is the symbolizer's index for the sample's ip. */
	int (*add)(void *state, struct analysis *analysis, const struct record *record,
	           uint32_t location);
	/* Adds a RECORD_BRANCH_SUM. It may be NULL. */
	int (*add_branch_sum)(void *state, struct analysis *analysis, const struct record *record);
	/*
	 * Optional. Runs after the first pass over a repeatable source. Returns 1 to have the
	 * report made again from a new state, which it has prepared.
	 */
	int (*prepare_repeat)(const void *state, void *next);
	/* Runs before symbols are resolved: picks rows, requests source lines, adds notes. */
	int (*rank)(void *state, struct analysis *analysis);
	/* Writes the members of the report that belong to this kind. */
	int (*write)(void *state, struct analysis *analysis, struct buffer *out);
};

#define ROW(kind, name, section) extern const struct analysis_kind name##_analysis;
FOR_EACH_SAMPLE_KIND(ROW)
#undef ROW

extern const struct analysis_kind *const analysis_kinds[N_SAMPLE_KINDS];

/* Requests a location's source line, if rank puts its row near enough to the top of the table. */
void analysis_want_srcline(struct analysis *analysis, size_t rank, uint64_t location);

static inline uint64_t owned_location_key(uint32_t table_set, uint32_t location)
{
	return (uint64_t)table_set << 32 | location;
}

/* Each kind calls it for the samples in its tables. A latency of 0 is unknown. */
static inline int analysis_add_to_owner(struct analysis *analysis, uint32_t table_set,
                                        uint32_t location, const struct record_sample *sample,
                                        double latency)
{
	if (!analysis->owners)
		return 0;

	struct hist_entry *row =
		hashmap_ensure(&analysis->owned_locations, owned_location_key(table_set, location),
	                       analysis->owner);

	if (!row)
		return -ENOMEM;
	hist_stat_add(&row->stat, sample, latency);
	return 0;
}

/* Writes the members "symbol" and "file". */
void analysis_write_symbol(const struct symbol *symbol, struct buffer *out);

void analysis_write_location(const struct analysis *analysis, struct buffer *out, const char *key,
                             uint64_t index);

/* Begins the JSON array for a ranking's rows, and records how many its limit cut off. */
void analysis_begin_table(struct analysis *analysis, struct buffer *out, const char *key,
                          const struct ranking *ranking);
void analysis_note_omitted(struct analysis *analysis, const char *key, size_t rows);

/*
 * Restricts the report's "events" and "symbols" to some of the samples. part has a struct
 * location_hist_entry for each of their locations, with the location's index as the key.
 */
void analysis_restrict(struct analysis *analysis, const struct hashmap *part);

/* Sums a table of struct location_hist_entry into symbol_hist, once the locations are resolved. */
int analysis_sum_symbols(struct analysis *analysis, const struct hashmap *locations);

/* Writes the member "omitted". Call it after the last table. */
int analysis_write_omitted(const struct analysis *analysis, struct buffer *out);

/* Writes the top of symbol_hist as the table "symbols", and the owners of all its samples. */
int analysis_write_symbols(struct analysis *analysis, struct buffer *out);

/* Writes the top of symbol_hist, with all that each function called, as the table "totals". */
int analysis_write_totals(struct analysis *analysis, struct buffer *out);
