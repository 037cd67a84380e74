/*
 * What the periods and weights of a sampled event stand for.
 *
 * A period is a number of whatever its event counts: slow loads, stores, cycles. So periods may be
 * added up, or divided by each other, only where their events count alike.
 */
#pragma once

#include "lib/codec/data-src.h"
#include "lib/event/cpu-model.h"
#include "lib/sample/record-source.h"

/* Part of an event's name. It is not terminated. */
struct evsel_name {
	const char *text;
	size_t length;
};

/* The name without a core PMU around it: "cycles" for cpu_core/cycles/ and cpu_atom/cycles/P. */
struct evsel_name evsel_base_name(const struct evsel *event);

/* Whether they are one event, as opened twice or for two kinds of core. */
bool evsel_counts_same(const struct evsel *a, const struct evsel *b);

/* Whether it samples stores and nothing else. */
bool evsel_samples_stores(const struct evsel *event);

/* Whether it is AMD's instruction-based sampling, of which only loads that miss have a weight. */
bool evsel_is_ibs(const struct record_source *source, const struct evsel *event);

/* Whether the periods of its samples of that operation are numbers of accesses, not cycles, say. */
bool evsel_counts_accesses(const struct evsel *event, enum memory_operation operation);

/* Loads that took fewer cycles were not sampled. 0 if there is no such threshold. */
uint32_t evsel_min_latency(const struct evsel *event);

/* What a sample of the event says of its access. */
struct memory_access evsel_classify_access(const struct evsel *event, uint64_t data_src);

/* The x86 processor that the samples were taken on. False if the source does not name one. */
bool record_source_cpu_model(const struct record_source *source, struct cpu_model *ret);
