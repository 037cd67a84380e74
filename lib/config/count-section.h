/*
 * Loads the sections that count perf events, [Count] and [Uncore]: their Events=, Preset= and
 * Metric=.
 */
#pragma once

#include "lib/config/profile.h"

extern const struct ini_key count_keys[];
extern const struct ini_key uncore_keys[];

struct count_source {
	const struct ini_file *file;
	/* One of the two above. */
	const struct ini_key *keys;
	const struct pmud_encoder *encoder;
	/* False if the events are another processor's, whose names cannot be looked up. */
	bool names_apply;
	struct constants *constants;
};

/* Fills in the profile's events and metrics. */
void count_section_load(struct profile *profile, const struct count_source *source,
                        struct diagnostics *diagnostics);
