/* Decodes the replies of io.pmud.counters.Read, and writes the metric families of counters. */
#pragma once

#include "cli/serve/label-sets.h"
#include "lib/client/reading-decoder.h"

/* The caller zeroes it before the first use. */
struct counter_metrics {
	struct reading_decoder decoder;
	/* Each label set refers to a range of the array rows. */
	struct label_sets sets;
	struct counter_row *rows;
	size_t n_rows;
};

void counter_metrics_deinit(struct counter_metrics *metrics);

/* A varlink_decode_fn that adds one reply to a struct counter_metrics. */
void counter_metrics_decode(void *userdata, struct json_reader *reader);

/* Writes pmud's own families, after label_sets_finish(). The readings must be summed over CPUs. */
void counter_metrics_write(struct exposition *out, const struct counter_metrics *metrics);

/* The same for cAdvisor's two families. per_cpu says whether the readings are of each CPU. */
void counter_metrics_write_cadvisor(struct exposition *out, const struct counter_metrics *metrics,
                                    bool per_cpu);
