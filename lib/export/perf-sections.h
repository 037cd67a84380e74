/*
 * The sections that follow a perf.data file's records: build-ids, the names of events, and facts
 * about the host. A recording keeps those that it came with, but for the ones that describe how it
 * was stored.
 */
#pragma once

#include "lib/export/export.h"
#include "lib/export/perf-binaries.h"
#include "lib/perfdata/perf-header.h"

struct perf_sections {
	/* A bit for each that is there, if only empty. */
	struct feature_bits present;
	struct buffer contents[HEADER_FEAT_BITS];
};

void perf_sections_deinit(struct perf_sections *sections);

/* After a replay. Only -ENOMEM. */
int perf_sections_init(struct perf_sections *sections, struct view *view,
                       const struct export_options *options, const struct perf_binaries *binaries);

/* offset is where in the file they go. */
void perf_sections_put(const struct perf_sections *sections, uint64_t offset, struct buffer *out);
