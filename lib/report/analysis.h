/* What the three kinds of report share while they are made, and what each must provide. */
#pragma once

#include "lib/report/ranking.h"
#include "lib/report/report.h"
#include "lib/symbol/symbolizer.h"

/* Samples, with the mean latency of those that have one. All is weighed by period. */
struct share {
	uint64_t samples;
	uint64_t events;
	uint64_t timed_events;
	double latency_sum;
};

struct share_row {
	struct hash_key key;
	struct share share;
};

/* By the place of a sample's ip, which saves looking up the site for each sample. */
struct site_share {
	struct hash_key key;
	struct share share;
	uint32_t site;
};

/* By a function's index. */
struct function_share {
	struct hash_key key;
	struct share self;
	/* With all that it called. Only stacks have it. */
	struct share total;
};

/* The most rows in a table. */
struct row_limits {
	size_t functions;
	/* For each cache line. */
	size_t accesses;
	size_t others;
};

struct analysis {
	struct record_source *source;
	struct maps *maps;
	struct symbolizer *symbols;
	struct row_limits limits;
	struct hashmap sites;
	/* Filled from the sites once they have names. */
	struct hashmap functions;
	/* The elements of the array "omitted". */
	struct buffer omitted;
};

/* Those that can fail return -ENOMEM. state is size zeroed bytes at first. */
struct analysis_kind {
	size_t size;
	void (*init)(void *state);
	void (*deinit)(void *state);
	/* site is that of the sample's ip. */
	int (*add)(void *state, struct analysis *analysis, const struct record *record,
	           uint32_t site);
	/* Before the symbols are looked up: chooses the rows, and asks for their source lines. */
	int (*rank)(void *state, struct analysis *analysis);
	int (*write)(void *state, struct analysis *analysis, struct buffer *out);
};

extern const struct analysis_kind memory_analysis;
extern const struct analysis_kind branches_analysis;
extern const struct analysis_kind stacks_analysis;

/* A latency of 0 is unknown. */
static inline void share_add(struct share *share, uint64_t period, uint64_t latency)
{
	share->samples++;
	share->events += period;
	if (latency > 0) {
		share->timed_events += period;
		share->latency_sum += (double)period * (double)latency;
	}
}

void share_merge(struct share *share, const struct share *other);
void share_write(const struct share *share, struct buffer *out);

/* A ranking_score for every row type that starts as struct share_row does. */
double share_row_events(const void *row);

/* Leaves the member out if the divisor is 0. */
void analysis_write_ratio(struct buffer *out, const char *key, double dividend, double divisor);

/* Asks for a source line, if a row in that place of its table gets one. */
void analysis_want_line(struct analysis *analysis, size_t place, uint64_t site);

void analysis_write_code(const struct analysis *analysis, struct buffer *out, const char *key,
                         uint64_t site);

/* Begins the array for a ranking's rows, and records how many it lacks. */
void analysis_begin_table(struct analysis *analysis, struct buffer *out, const char *key,
                          const struct ranking *ranking);
void analysis_note_omitted(struct analysis *analysis, const char *key, size_t rows);

/*
 * Makes the report's "events" and "symbols" those of some of the samples. part has a struct
 * site_share by site.
 */
void analysis_restrict(struct analysis *analysis, const struct hashmap *part);

/* Fills analysis->functions from rows of struct site_share, once the sites have names. */
int analysis_sum_functions(struct analysis *analysis, const struct hashmap *sites);

/* The sum of the periods in analysis->sites. */
uint64_t analysis_events(const struct analysis *analysis);

/* The member "omitted", after the last table. */
int analysis_write_omitted(const struct analysis *analysis, struct buffer *out);

/* A whole table of analysis->functions. */
int analysis_write_functions(struct analysis *analysis, struct buffer *out, const char *key,
                             ranking_score score);
