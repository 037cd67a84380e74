/*
 * The feature sections that follow a perf.data file's records: build-ids, event names, and facts
 * about the host. An exported recording keeps the features that it had, except those that describe
 * how it was stored.
 */
#pragma once

#include "lib/export/export.h"
#include "lib/export/perf-dsos.h"
#include "lib/perfdata/perf-header.h"

struct perf_features {
	/* A bit for each feature that is present. Its section may be empty. */
	struct feature_bits present;
	struct buffer sections[HEADER_FEAT_BITS];
};

void perf_features_deinit(struct perf_features *features);

/* Call it after a replay. Fails only with -ENOMEM. */
int perf_features_init(struct perf_features *features, struct export_input *input,
                       const struct perf_dsos *dsos);

/* Appends the table of sections and then the sections. offset is the table's offset in the file. */
void perf_features_put(const struct perf_features *features, uint64_t offset, struct buffer *out);
