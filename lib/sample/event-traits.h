/*
 * What the periods and weights of a sampled event stand for.
 *
 * A period is a number of whatever its event counts: slow loads, stores, cycles. So periods may be
 * added up, or divided by each other, only where their events count alike.
 */
#pragma once

#include "lib/codec/data-src.h"
#include "lib/event/cpu-model.h"
#include "lib/sample/source.h"

/* Part of an event's name. It is not terminated. */
struct event_name {
	const char *text;
	size_t length;
};

/* The name without a core PMU around it: "cycles" for cpu_core/cycles/ and cpu_atom/cycles/P. */
struct event_name event_common_name(const struct record_event *event);

/* Whether they are one event, as opened twice or for two kinds of core. */
bool events_count_alike(const struct record_event *a, const struct record_event *b);

/* Whether it samples stores and nothing else. */
bool event_samples_stores(const struct record_event *event);

/* Whether it is AMD's instruction-based sampling, of which only loads that miss have a weight. */
bool event_is_ibs(const struct record_source *source, const struct record_event *event);

/* Whether the periods of its samples of that operation are numbers of accesses, not cycles, say. */
bool event_counts_accesses(const struct record_event *event, enum memory_operation operation);

/* Loads that took fewer cycles were not sampled. 0 if there is no such threshold. */
uint32_t event_min_latency(const struct record_event *event);

/* What a sample of the event says of its access. */
struct memory_access event_classify(const struct record_event *event, uint64_t data_src);

/* The x86 processor that the samples were taken on. False if the source does not name one. */
bool source_cpu_model(const struct record_source *source, struct cpu_model *ret);
