/*
 * Running totals of samples, for monitors: the history is a window, and sums over it would fall.
 *
 * As with counters, there is one for each profile and cgroup that it matches, and it includes the
 * descendants. It belongs to the path, so it goes on when a service restarts. Each member of the
 * roster holds the totals that its samples go to, and one that nothing holds is kept for a while.
 */
#pragma once

#include "daemon/sample/setup/coverage.h"
#include "daemon/sample/setup/event-desc.h"
#include "lib/base/id-map.h"
#include "lib/sample/evsel.h"

enum {
	SAMPLE_TOTALS_MAX = 16384,
	/* Past this many in one kind, as after many changes of MinLatency=, the oldest goes. */
	SOURCE_TOTALS_MAX = 4 * SELECTED_EVENTS_MAX,
	/* Up to 4, 8, 16 and so on to 8,192 cycles, and the rest. */
	LATENCY_BOUND_FIRST = 4,
	LATENCY_BUCKETS = 13
};

/* events is the sum of the periods. */
struct sample_sum {
	uint64_t samples;
	uint64_t events;
};

struct level_total {
	enum memory_level level;
	struct sample_sum sum;
};

/* The samples whose periods can be added up: those of one event and one operation. */
struct source_total {
	/* A reference to the first that had a sample. Later ones count alike. */
	struct event_desc *desc;
	enum memory_operation operation;
	struct sample_sum sum;
	/* The rest is for memory samples. Latencies are weighed by period. */
	struct level_total *levels;
	size_t n_levels;
	uint64_t *latencies;
	uint64_t latency_sum;
};

struct kind_total {
	/* The name_key of the origin that it is of. Another starts it again. */
	uint64_t name_key;
	uint64_t samples;
	struct source_total *sources;
	size_t n_sources;
};

struct sample_total {
	TAILQ_ENTRY(sample_total) link;
	uint64_t key;
	size_t holders;
	/* CLOCK_MONOTONIC: when it lost its last holder. */
	uint64_t released_ns;
	/* A bit for each sampler of its profile. */
	uint32_t samplers;
	struct kind_total kinds[N_SAMPLE_KINDS];
	const char *profile;
	char path[];
};

TAILQ_HEAD(sample_total_list, sample_total);

struct sample_totals {
	struct id_map by_key;
	struct sample_total_list in_use;
	/* Oldest first. They also go when there is no room for a new one. */
	struct sample_total_list unused;
	uint64_t keep_ns;
	/* Cgroups that lack one of their totals, for want of room. */
	size_t n_left_out;
};

/* What one cgroup holds. */
struct total_holds {
	struct sample_total **items;
	size_t count;
	bool incomplete;
};

void sample_totals_init(struct sample_totals *totals);
void sample_totals_deinit(struct sample_totals *totals);

/* Makes the holds those that the coverage gives the cgroup. */
void sample_totals_hold(struct sample_totals *totals, const struct coverage *coverage,
                        const char *path, struct total_holds *holds);
void sample_totals_release(struct sample_totals *totals, struct total_holds *holds);

void sample_totals_add(const struct total_holds *holds, uint32_t sampler_bit,
                       struct event_desc *desc, const struct record_sample *sample);

/* Of those that nothing holds: drops the old ones, or those that no profile matches any more. */
void sample_totals_expire(struct sample_totals *totals, uint64_t now_ns);
void sample_totals_restrict(struct sample_totals *totals, const struct coverage *coverage);
