/* Decodes the replies of io.pmud.reports.GetTotals, and writes the metric families of samples. */
#pragma once

#include "cli/serve/label-sets.h"

struct sample_metrics {
	/* Each label set refers to a range of the array rows. */
	struct label_sets sets;
	struct sample_row *rows;
	size_t n_rows;
	/* The number of cgroups for whose totals the daemon has no room. */
	uint64_t left_out;
};

void sample_metrics_deinit(struct sample_metrics *metrics);

/* A varlink_decode_fn that adds one reply to a struct sample_metrics. */
void sample_metrics_decode(void *userdata, struct json_reader *reader);

/* Call label_sets_finish() first. */
void sample_metrics_write(struct exposition *out, const struct sample_metrics *metrics);
