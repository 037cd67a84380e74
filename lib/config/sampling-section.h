/* A profile's [Memory], [Branches] and [Stacks] sections. */
#pragma once

#include "lib/config/ini.h"
#include "lib/event/encoder.h"
#include "lib/perf/sampling-request.h"

struct sampling_section {
	/* Of its header. 0 if the profile has no such section. */
	uint32_t line;
	struct sampling_request request;
	/* What request.event points to. */
	char *event;
};

struct sampling_sections {
	struct sampling_section of[N_SAMPLE_KINDS];
};

extern const struct ini_key sampling_keys[];

/* Takes the entries whose table is sampling_keys. */
void sampling_sections_load(struct sampling_sections *sections, const struct ini_file *file,
                            const struct pmud_encoder *encoder, struct diagnostics *diagnostics);
void sampling_sections_deinit(struct sampling_sections *sections);

/* Whether the profile samples anything. */
bool sampling_sections_any(const struct sampling_sections *sections);

/* "Memory", "Branches" or "Stacks". */

/* As Filter= would spell it. */
void branch_filter_format(struct buffer *out, uint64_t branch_filter);

/* The members of a Request of io.pmud.reports. */
void sampling_request_write_json(struct buffer *out, const struct sampling_request *request);
