/*
 * The memory report's tables for one event and one operation, such as the loads of mem-loads.
 * Periods are added up and divided only within one such set, because a store's period is often
 * thousands of times a load's.
 */
#pragma once

#include "lib/base/array.h"
#include "lib/report/analysis.h"
#include "lib/report/latency-histogram.h"

/* A property of an access, such as being locked, that not every processor reports. */
struct access_property {
	/* The samples that have the property. */
	struct hist_stat yes;
	/* At least one sample reported whether it has the property. */
	bool is_reported;
};

struct mapping_hist_entry {
	struct hash_key key;
	struct hist_stat stat;
	/* One of the DSOs with that path, or NULL. */
	const struct dso *dso;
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

/* Learns what the processor reports. Call it at least once for each access that is added. */
void memory_tables_note_access(struct memory_tables *tables, const struct memory_access *access);

/* map contains the data address, or is NULL. The functions here fail only with -ENOMEM. */
static inline int memory_tables_add(struct memory_tables *tables,
                                    const struct record_sample *sample,
                                    const struct memory_access *access, const struct map *map,
                                    uint32_t location)
{
	uint32_t *hint = &tables->location_hints[location % ARRAY_SIZE(tables->location_hints)];
	struct location_hist_entry *at_ip = hist_ensure(&tables->locations, hint, location, 0);
	struct mapping_hist_entry *mapping = NULL;

	if (!at_ip)
		return -ENOMEM;
	at_ip->location = location;
	if (record_has_data(sample)) {
		const struct dso *dso = map ? map->dso : NULL;

		mapping = hist_ensure(&tables->mappings, &at_ip->mapping_hint,
		                      dso ? (uintptr_t)dso->path : 0, 0);
		if (!mapping)
			return -ENOMEM;
		mapping->dso = dso;
	}

	const struct hist_stat stat = hist_stat_of(sample, (double)sample->weight);

	hist_stat_count(&tables->all, sample);
	hist_stat_merge(&at_ip->stat, &stat);
	hist_stat_merge(&tables->levels[access->level], &stat);
	hist_stat_merge(&tables->translations[access->tlb], &stat);
	if (access->locked)
		hist_stat_merge(&tables->locked.yes, &stat);
	if (access->hitm || access->peer)
		hist_stat_merge(&tables->contended.yes, &stat);
	if (mapping)
		hist_stat_merge(&mapping->stat, &stat);

	/* Nothing waits for a store, so its weight is not counted as a latency. */
	return tables->operation == MEMORY_STORE
	               ? 0
	               : latency_histogram_add(&tables->latencies, sample);
}

/* Call it after the last sample. The tables must not move afterwards. */
int memory_tables_rank(struct memory_tables *tables, struct analysis *analysis);

/* Writes the rows of the array "levels". */
void memory_tables_write_levels(const struct memory_tables *tables, struct buffer *out);

/* Writes the members from "scope" to "mappings", except "events", "levels" and "symbols". */
int memory_tables_write(const struct memory_tables *tables, struct analysis *analysis,
                        struct buffer *out);
