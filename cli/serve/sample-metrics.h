/* The answer to io.pmud.reports.GetTotals, and the families that are made of it. */
#pragma once

#include "cli/serve/label-sets.h"

struct sample_metrics {
	/* A subject's first and count are in rows. */
	struct label_sets sets;
	struct sample_row *rows;
	size_t count;
	uint64_t left_out;
};

void sample_metrics_deinit(struct sample_metrics *metrics);

/* Takes one reply. For a struct question. */
void sample_metrics_take(void *metrics, struct json_reader *reader);

/* The subjects must be settled. */
void sample_metrics_write(struct exposition *out, const struct sample_metrics *metrics);
