/*
 * The sections that follow a perf.data file's records: build-ids, the names of events, and facts
 * about the host. A recording keeps those that it came with, but for the ones that describe how it
 * was stored.
 */
#pragma once

#include "lib/export/export.h"
#include "lib/export/perf-dsos.h"
#include "lib/perfdata/perf-header.h"

struct perf_features {
	/* A bit for each that is there, if only empty. */
	struct feature_bits present;
	struct buffer contents[HEADER_FEAT_BITS];
};

void perf_features_deinit(struct perf_features *sections);

/* After a replay. Only -ENOMEM. */
int perf_features_init(struct perf_features *sections, struct export_input *input,
                       const struct export_options *options, const struct perf_dsos *dsos);

/* offset is where in the file they go. */
void perf_features_put(const struct perf_features *sections, uint64_t offset, struct buffer *out);
