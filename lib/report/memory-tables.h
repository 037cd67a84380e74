/*
 * The memory report's tables for one event and one operation, such as the loads of mem-loads.
 * Periods are added up and divided only within one such set, because a store's period is often
 * thousands of times a load's.
 */
#pragma once

#include "lib/report/analysis.h"
#include "lib/report/latency-histogram.h"

/* A property of an access, such as being locked, that not every processor reports. */
struct access_property {
	/* The samples that have the property. */
	struct hist_stat yes;
	/* At least one sample reported whether it has the property. */
	bool is_reported;
};

struct memory_tables {
	/* The first event that had a sample. evsel_counts_same() holds for the later ones. */
	const struct evsel *evsel;
	enum memory_operation operation;
	/* IBS marks only the accesses that have a property, and times only those that miss L1. */
	bool is_ibs;

	struct hist_stat all;
	struct hist_stat levels[MEMORY_LEVEL_COUNT];
	struct hist_stat translations[MEMORY_TLB_COUNT];
	struct access_property locked;
	struct access_property contended;
	struct latency_histogram latencies;
	/* A struct location_hist_entry by the location's index. */
	struct hashmap locations;
	/* For hist_ensure(), by the low bits of that index. */
	uint32_t location_hints[512];
	/* A struct mapping_hist_entry by the interned path of the DSO that the data is in. */
	struct hashmap mappings;
	struct ranking top_instructions;
};

void memory_tables_init(struct memory_tables *tables, const struct evsel *evsel,
                        enum memory_operation operation);
void memory_tables_deinit(struct memory_tables *tables);

/* map contains the data address, or is NULL. The functions here fail only with -ENOMEM. */
int memory_tables_add(struct memory_tables *tables, const struct record_sample *sample,
                      const struct memory_access *access, const struct map *map, uint32_t location);

/* Call it after the last sample. The tables must not move afterwards. */
int memory_tables_rank(struct memory_tables *tables, struct analysis *analysis);

/* Writes the rows of the array "levels". */
void memory_tables_write_levels(const struct memory_tables *tables, struct buffer *out);

/* Writes the members from "scope" to "mappings", except "events", "levels" and "symbols". */
int memory_tables_write(const struct memory_tables *tables, struct analysis *analysis,
                        struct buffer *out);
