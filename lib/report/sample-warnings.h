/*
 * Collects the limitations of the samples, such as throttling, and turns them into notes. Reports
 * and exports both use it, so that they warn of the same things.
 */
#pragma once

#include "lib/sample/record-source.h"

struct sample_warnings {
	/* The number of PERF_RECORD_THROTTLE records. */
	uint64_t throttles;

	/* Only of the samples that the result is made from. */
	struct sample_stats {
		uint64_t count;
		uint64_t unmapped;
		bool lacks_periods;
		bool has_chains;
	} samples;
};

/* is_mapped says whether the sample's ip is in a known map. */
static inline void sample_warnings_add(struct sample_warnings *warnings,
                                       const struct record *record, bool is_mapped)
{
	struct sample_stats *samples = &warnings->samples;

	samples->count += record->sample.count;
	if (!is_mapped)
		samples->unmapped += record->sample.count;
	/* With leader sampling, the period is the increase of the counter, so none is needed. */
	if (!(record->fields & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ)) && record->event->attr.freq)
		samples->lacks_periods = true;
	if (evsel_has_callchain(record->event) || record->sample.stack_size > 0)
		samples->has_chains = true;
}

/* Adds the notes that apply to any result. All three fail only with -ENOMEM. */
int sample_warnings_note(const struct sample_warnings *warnings, struct record_source *source);

/* Adds the notes for a result that shows callers. */
int sample_warnings_note_stacks(const struct sample_warnings *warnings,
                                struct record_source *source);

/* Adds the note for a result made from branch stacks, of which count entries had no addresses. */
int sample_warnings_note_empty_branches(uint64_t count, struct record_source *source);
