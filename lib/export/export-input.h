/*
 * The input of an export. It wraps a record source, passes on only the samples of the chosen
 * events, and reports progress to the output. It is a record source itself, so reports and the
 * symbolizer can read through it. A replay is one pass over the source's records. The first replay
 * also collects statistics, which the formats use and which explain why a selection is empty.
 */
#pragma once

#include "lib/export/export-output.h"
#include "lib/report/evsel-filter.h"
#include "lib/report/sample-warnings.h"
#include "lib/report/unwinding.h"
#include "lib/symbol/maps.h"

/* Statistics on the samples of one event. The key is the event's index. */
struct event_stats {
	struct hash_key key;
	uint64_t samples;
	/* The sum of their periods. */
	uint64_t events;
	/*
	 * Whether any sample describes a load, a store or a page fault. sample_type does not show
	 * this, since perf often requests addresses of events that have none.
	 */
	bool has_memory;
};

/* Times are on the records' clock. Both are 0 if the records have no timestamps. */
struct time_span {
	uint64_t from_ns;
	uint64_t to_ns;
};

struct export_options {
	/* If not NULL, only the samples of the event with this name are exported. */
	const char *event;
	/*
	 * The program that a branch profile is for. If it has a path, symbols are read from it too.
	 */
	struct {
		const char *path;
		const char *file_name;
		struct build_id build_id;
	} binary;
	/* Adding this to a record's timestamp gives CLOCK_REALTIME. */
	int64_t realtime_offset_ns;
	bool has_realtime;
	/* The requested time span, which may extend beyond the samples. Zero for a recording. */
	struct time_span window;
	/* pprof keeps within the limits of pprof-limits.h. */
	bool is_bounded;
};

struct export_input {
	/*
	 * The filtered source. Must be first: its callbacks cast a pointer to it to a struct
	 * export_input.
	 */
	struct record_source source;
	struct record_source *unfiltered;
	const struct export_options *options;
	struct export_output *output;
	struct export_progress progress;
	uint64_t next_progress_ns;

	/* Chooses the events by the format's kind of sample and by options->event. */
	struct evsel_filter filter;
	/* An optional second filter, which a format may change between replays. */
	bool (*is_selected)(const struct evsel *event, const void *context);
	const void *selection_context;
	/*
	 * Unless this is set, a sample with a group read becomes one sample for each group member.
	 */
	bool keeps_groups;

	/* The statistics on the samples that pass filter. stats holds struct event_stats. */
	struct hashmap stats;
	uint64_t samples;
	uint64_t lost;
	/* From the first to the last of those samples. */
	struct time_span sampled;
	/* From the first to the last record of any kind. */
	struct time_span recorded;
	struct sample_warnings warnings;
	/* Set by the formats that have stacks. */
	struct unwinding unwinding;
	/* Only for the first replay of a live source, to count the samples that are in no map. */
	struct maps *maps;
	/* How many samples went into the export. It equals samples unless the format changes it. */
	uint64_t exported_samples;
};

void export_input_init(struct export_input *input, struct record_source *unfiltered,
                       enum sample_kind kind, const struct export_options *options,
                       struct export_output *output);
void export_input_deinit(struct export_input *input);

/* Fails with -ENODATA, and says why, if no sample passes the filter. */
int export_input_replay(struct export_input *input, record_consumer consumer, void *context,
                        struct pmud_error *error);

/* Returns zeros for an event without samples. */
struct event_stats export_input_stats(const struct export_input *input, size_t event_index);

/*
 * The index of the event to show first. Of the events with neither memory nor branch data, it is
 * the one with the most samples. If there is none, it is the first event that has samples.
 */
size_t export_input_default_event(const struct export_input *input);

/* The time that the export covers: the requested window, or else the whole recording. */
static inline struct time_span export_input_window(const struct export_input *input)
{
	return input->options->window.to_ns > 0 ? input->options->window : input->recorded;
}
