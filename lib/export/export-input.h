/*
 * A source as an export reads it: only the samples that are wanted, with progress told to the sink
 * along the way. It is a source itself, so reports and symbols read through it too. It keeps the
 * census that tells why a selection is empty.
 */
#pragma once

#include "lib/export/export-output.h"
#include "lib/report/evsel-filter.h"
#include "lib/report/sample-warnings.h"
#include "lib/symbol/maps.h"

/* What one event contributed. */
struct event_stats {
	struct hash_key key;
	uint64_t samples;
	/* The sum of their periods. */
	uint64_t events;
	/* Some sample tells of a load, a store or a fault. perf often asks where none can. */
	bool has_memory;
};

/* By the records' clock. Both are 0 where records have no time. */
struct time_span {
	uint64_t from_ns;
	uint64_t to_ns;
};

struct export_input {
	struct record_source source;
	struct record_source *whole;
	struct export_output *output;
	struct export_progress progress;
	uint64_t next_progress_ns;

	struct evsel_filter choice;
	/* A further choice, which may change from one replay to the next, or NULL. */
	bool (*wants)(const struct evsel *event, const void *context);
	const void *wants_context;
	/* A sample that reads its group is given as one sample for each member, unless this is set.
	 */
	bool keeps_groups;

	/* The census, taken in the first replay, of the samples that were chosen. */
	struct hashmap counts;
	uint64_t samples;
	uint64_t lost;
	/* From the first to the last of them. */
	struct time_span sampled;
	/* From the first to the last record of any kind. */
	struct time_span recorded;
	struct sample_warnings warnings;
	/* Of a live source, to count the samples that have no mapping. */
	struct maps *maps;
	/* How many of them went into the export: all, unless the format says otherwise. */
	uint64_t used;
};

void export_input_init(struct export_input *input, struct record_source *whole,
                       enum sample_kind kind, const char *event, struct export_output *output);
void export_input_deinit(struct export_input *input);

/* Fails with -ENODATA, and the reason, if the user's choice has no sample. */
int export_input_replay(struct export_input *input, record_consumer consumer, void *context,
                        struct pmud_error *error);

/* Zeros for an event without samples. */
struct event_stats export_input_stats(const struct export_input *input, size_t event_index);

/* The event to show first: of those that tell only where the code was, the busiest; else the first.
 */
size_t export_input_default_event(const struct export_input *input);
