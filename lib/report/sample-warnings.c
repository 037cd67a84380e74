#include "lib/report/sample-warnings.h"

#include <inttypes.h>

int sample_warnings_note(const struct sample_warnings *warnings, struct record_source *source)
{
	const uint64_t unmapped = warnings->samples.unmapped;
	int r = 0;

	if (source->is_live && unmapped > 0)
		r = record_source_note(source,
		                       "No mapping is known for the code of %" PRIu64
		                       " sample%s: it may have gone before pmud could look.",
		                       unmapped, unmapped == 1 ? "" : "s");
	if (r >= 0 && warnings->throttles > 0)
		r = record_source_note(source,
		                       "The kernel throttled sampling %" PRIu64
		                       " time%s, and took no samples meanwhile.",
		                       warnings->throttles, warnings->throttles == 1 ? "" : "s");
	if (r >= 0 && warnings->samples.lacks_periods)
		r = record_source_note(source,
		                       "Samples were taken by frequency but lack their periods, so "
		                       "each counts as one event.");
	return r;
}

int sample_warnings_note_stacks(const struct sample_warnings *warnings,
                                struct record_source *source)
{
	if (warnings->samples.count > 0 && !warnings->samples.has_chains)
		return record_source_note(source,
		                          "The samples have no call chains; %s records them.",
		                          source->is_live ? "[Stacks]" : "'perf record -g'");
	return 0;
}

int sample_warnings_note_empty_branches(uint64_t count, struct record_source *source)
{
	if (count == 0)
		return 0;
	return record_source_note(source, "%" PRIu64 " empty branch %s left out.", count,
	                          count == 1 ? "record is" : "records are");
}
