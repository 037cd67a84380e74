/*
 * The memory report's tables for one event and one operation, such as the loads of mem-loads.
 * Periods are added up and divided only in here: a store's is often thousands of times a load's.
 */
#pragma once

#include "lib/report/latency-histogram.h"
#include "lib/sample/evsel.h"

/* What a processor may or may not tell of an access. */
struct property {
	struct share yes;
	/* Some sample said yes or no. */
	bool is_told;
};

struct memory_tables {
	/* The first that had a sample. Later ones count alike. */
	const struct evsel *event;
	enum memory_operation operation;
	/* IBS marks only the accesses that have a property, and times only those that miss L1. */
	bool is_ibs;

	struct share all;
	struct share levels[MEMORY_LEVEL_COUNT];
	struct share translations[MEMORY_TLB_COUNT];
	struct property locked;
	struct property contended;
	struct latencies latencies;
	/* A struct site_share by site. */
	struct hashmap sites;
	/* By the kept path of the data's mapping. */
	struct hashmap mappings;
	struct ranking top_instructions;
};

void memory_tables_init(struct memory_tables *tables, const struct evsel *event,
                        enum memory_operation operation);
void memory_tables_deinit(struct memory_tables *tables);

/* mapping is that of the data address, or NULL. All that can fail return only -ENOMEM. */
int memory_tables_add(struct memory_tables *tables, const struct record_sample *sample,
                      const struct memory_access *access, const struct map *mapping, uint32_t site);

/* After the last sample. The tables must not move afterwards. */
int memory_tables_rank(struct memory_tables *tables, struct analysis *analysis);

/* The rows of the array "levels". */
void memory_tables_write_levels(const struct memory_tables *tables, struct buffer *out);

/* The members from "scope" to "mappings", but for "events", "levels" and "symbols". */
int memory_tables_write(const struct memory_tables *tables, struct analysis *analysis,
                        struct buffer *out);
