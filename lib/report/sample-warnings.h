/*
 * What a reader must know about the samples in order to trust a result. Reports and exports gather
 * it here, so that they say the same.
 */
#pragma once

#include "lib/sample/record-source.h"

struct sample_warnings {
	uint64_t throttles;

	/* Of the samples that the result is made from. */
	struct sample_stats {
		uint64_t count;
		uint64_t unmapped;
		bool lacks_periods;
		bool has_chains;
		bool has_stack_copies;
	} samples;
};

/* is_mapped says whether the sample's ip is in a known mapping. */
static inline void sample_warnings_add(struct sample_warnings *warnings,
                                       const struct record *record, bool is_mapped)
{
	struct sample_stats *samples = &warnings->samples;

	samples->count++;
	samples->unmapped += !is_mapped;
	/* The period of a group's member is the change in its counter. */
	samples->lacks_periods |= record->event->attr.freq &&
	                          !(record->fields & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ));
	samples->has_chains |= evsel_has_callchain(record->event);
	samples->has_stack_copies |= record->sample.has_stack_copy;
}

/* Adds to the source's notes what holds for any result. Only -ENOMEM. */
int sample_warnings_note(const struct sample_warnings *warnings, struct record_source *source);

/* The same for a result that shows callers. */
int sample_warnings_note_stacks(const struct sample_warnings *warnings,
                                struct record_source *source);

/* For a result that is made from branch stacks, of which count entries had no addresses. */
int sample_warnings_note_empty_branches(uint64_t count, struct record_source *source);
