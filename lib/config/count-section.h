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
	/* count_keys or uncore_keys, which selects the section to load. */
	const struct ini_key *keys;
	const struct pmud_encoder *encoder;
	/*
	 * False if the profile is for another processor and there is no encoder for that one. An
	 * unknown event name is then only a warning.
	 */
	bool names_apply;
	struct constants *constants;
};

/* Fills in the profile's events and metrics. */
void count_section_load(struct profile *profile, const struct count_source *source,
                        struct diagnostics *diagnostics);
