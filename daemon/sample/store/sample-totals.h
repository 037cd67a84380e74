/*
 * Running totals of samples, for monitoring. The sample store drops old samples, so sums over it
 * would decrease.
 *
 * As with counters, there is one total for each profile and each cgroup that it matches, and it
 * includes the descendants. It belongs to the path, so it continues when a service restarts. Each
 * sampled cgroup has references to the totals that its samples are added to. A total without
 * references is kept for a while.
 */
#pragma once

#include "daemon/sample/setup/coverage.h"
#include "daemon/sample/setup/event-desc.h"
#include "lib/base/id-map.h"
#include "lib/sample/record-source.h"

enum {
	SAMPLE_TOTALS_MAX = 16384,
	/*
	 * Beyond this many struct source_total for one kind, as after many changes of MinLatency=,
	 * the oldest is dropped.
	 */
	SOURCE_TOTALS_MAX = 4 * SELECTED_EVENTS_MAX,
	/* The buckets end at 4, 8, 16 and so on up to 8,192 cycles. The last takes the rest. */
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
	/*
	 * The event of its first sample. Later samples may be of other events that count the same
	 * thing.
	 */
	struct event_desc *desc;
	enum memory_operation operation;
	struct sample_sum sum;
	/* The other members are for memory samples. Latencies are weighted by period. */
	struct level_total *levels;
	size_t n_levels;
	uint64_t *latencies;
	uint64_t latency_sum;
};

struct kind_total {
	/* The name_key of the set of events that it counts. A sample of another set resets it. */
	uint64_t name_key;
	uint64_t samples;
	struct source_total *sources;
	size_t n_sources;
};

struct sample_total {
	TAILQ_ENTRY(sample_total) link;
	uint64_t key;
	/* Never reused. */
	uint64_t serial;
	size_t references;
	/* CLOCK_MONOTONIC: when it lost its last reference. */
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
	/* Oldest first. They are dropped after keep_ns, or sooner to make room for a new total. */
	struct sample_total_list unused;
	uint64_t keep_ns;
	uint64_t last_serial;
	/* The number of cgroups that lack one of their totals, because there was no room. */
	size_t n_left_out;
};

/* The totals that one cgroup's samples are added to. */
struct total_refs {
	struct sample_total **items;
	size_t count;
	bool incomplete;
};

void sample_totals_init(struct sample_totals *totals);
void sample_totals_deinit(struct sample_totals *totals);

/* Replaces the references with those to the totals that the coverage gives the cgroup. */
void sample_totals_acquire(struct sample_totals *totals, const struct coverage *coverage,
                           const char *path, struct total_refs *refs);
void sample_totals_release(struct sample_totals *totals, struct total_refs *refs);

void sample_totals_add(const struct total_refs *refs, uint32_t sampler_bit, struct event_desc *desc,
                       const struct record_sample *sample);

/*
 * Both drop only unused totals. The first drops those older than keep_ns, and the second those
 * whose path their profile no longer matches.
 */
void sample_totals_expire(struct sample_totals *totals, uint64_t now_ns);
void sample_totals_restrict(struct sample_totals *totals, const struct coverage *coverage);
