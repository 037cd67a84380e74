/*
 * An evsel is, as in perf, one event of a recording: its attr, its name and the IDs in its records.
 * The functions here work out what its samples, periods and weights mean.
 *
 * A period is a number of whatever the event counts: slow loads, stores, cycles. So periods may be
 * added up, or divided by each other, only if evsel_counts_same() holds for their events.
 */
#pragma once

#include "lib/codec/data-src.h"

#include <linux/perf_event.h>

struct record_source;

/* record_decode() needs only attr. */
struct evsel {
	/* In the host's byte order, cut or padded with zeros to the size that this build knows. */
	struct perf_event_attr attr;
	/* The rest of a larger attr from a newer perf, or NULL. */
	const void *attr_tail;
	size_t attr_tail_size;
	/* The values of PERF_SAMPLE_ID that belong to this event. */
	const uint64_t *ids;
	size_t n_ids;
	const char *name;
	/* If pmud sampled this event in place of the requested one, a sentence that says why. */
	const char *fallback;
	/* Its index in the events of its record_source. */
	size_t index;
};

/* A dummy event takes no samples, and only delivers side-band records such as mmap and comm. */
static inline bool evsel_is_dummy(const struct evsel *evsel)
{
	return evsel->attr.type == PERF_TYPE_SOFTWARE && evsel->attr.config == PERF_COUNT_SW_DUMMY;
}

/* Whether it samples time blocked, for [OffCPU] or for 'perf record --off-cpu'. */
bool evsel_is_offcpu(const struct evsel *evsel);

/* Whether its periods are nanoseconds. */
static inline bool evsel_is_clock(const struct evsel *evsel)
{
	return evsel->attr.type == PERF_TYPE_SOFTWARE &&
	       (evsel->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
	        evsel->attr.config == PERF_COUNT_SW_TASK_CLOCK || evsel_is_offcpu(evsel));
}

static inline bool evsel_has_callchain(const struct evsel *evsel)
{
	return (evsel->attr.sample_type & PERF_SAMPLE_CALLCHAIN) ||
	       (evsel->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

/* Whether its branch stack holds the last taken branches, and not an LBR call stack. */
static inline bool evsel_has_branch_stack(const struct evsel *evsel)
{
	return (evsel->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	       !(evsel->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

/*
 * Whether its samples can have a data address or source. 'perf record -d' requests addresses from
 * every event, including those that never have one.
 */
static inline bool evsel_has_memory_info(const struct evsel *evsel)
{
	return (evsel->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)) &&
	       !evsel_is_clock(evsel) &&
	       (evsel->attr.type != PERF_TYPE_HARDWARE || evsel->attr.precise_ip > 0);
}

/* A part of an event's name. It is not NUL-terminated. */
struct evsel_name {
	const char *text;
	size_t length;
};

/* The name without a core PMU around it: "cycles" for cpu_core/cycles/ and cpu_atom/cycles/P. */
struct evsel_name evsel_base_name(const struct evsel *evsel);

/* Whether both are the same event, opened twice or on two types of core. */
bool evsel_counts_same(const struct evsel *a, const struct evsel *b);

/* Whether it samples stores and nothing else. */
bool evsel_samples_stores(const struct evsel *evsel);

/* Whether it is AMD's instruction-based sampling, where only loads that miss have a weight. */
bool evsel_is_ibs(const struct record_source *source, const struct evsel *evsel);

/* Whether the periods of its samples of that operation count accesses, and not cycles. */
bool evsel_counts_accesses(const struct evsel *evsel, enum memory_operation operation);

/* The load latency threshold (ldlat): faster loads were not sampled. 0 if there is none. */
uint32_t evsel_min_latency(const struct evsel *evsel);

/* Decodes the data_src of one of its samples, and corrects a known kernel error. */
struct memory_access evsel_classify_access(const struct evsel *evsel, uint64_t data_src);
