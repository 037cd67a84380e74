/* A profile's sampling sections, such as [Memory]. There is one for each kind of sample. */
#pragma once

#include "lib/config/ini.h"
#include "lib/perf/branch-filter.h"
#include "lib/perf/sampling-request.h"

struct sampling_section {
	/* The line of its header, or 0 if the profile has no such section. */
	uint32_t line;
	struct sampling_request request;
	/* Owns the string that request.event points to. */
	char *event;
};

struct sampling_sections {
	struct sampling_section of[N_SAMPLE_KINDS];
};

extern const struct ini_key sampling_keys[];

/* Loads the entries whose table is sampling_keys. */
void sampling_sections_load(struct sampling_sections *sections, const struct ini_file *file,
                            const struct pmud_encoder *encoder, struct diagnostics *diagnostics);
void sampling_sections_deinit(struct sampling_sections *sections);

/* Whether the profile samples anything. */
bool sampling_sections_any(const struct sampling_sections *sections);
