/* Decodes the replies of io.pmud.reports.GetTotalsCompact, and writes the families of samples. */
#pragma once

#include "cli/serve/compact-answer.h"

struct sample_metrics {
	/* Each column is a section, and has two values: its samples and its events. */
	struct compact_answer answer;
	/* The series that the details give, and the text of their labels. */
	struct sample_row *rows;
	size_t n_rows;
	struct buffer pool;
	/* The number of cgroups for whose totals the daemon has no room. */
	uint64_t left_out;
};

/* known is the layout of an earlier answer, or NULL. */
void sample_metrics_init(struct sample_metrics *metrics, struct series_layout *known);
void sample_metrics_deinit(struct sample_metrics *metrics);

/* A varlink_decode_fn that adds one reply to a struct sample_metrics. */
void sample_metrics_decode(void *userdata, struct json_reader *reader);

/* Call compact_answer_finish() first. */
void sample_metrics_write(struct exposition *out, const struct sample_metrics *metrics);
