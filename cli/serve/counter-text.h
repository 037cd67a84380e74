/*
 * Writes the metric families of counters. Two thirds of that text are states and running ratios,
 * which seldom change, so those families are kept compressed from one scrape to the next.
 */
#pragma once

#include "cli/serve/counter-metrics.h"

/* The caller zeroes it before the first use. */
struct counter_text_cache {
	/* What the chunks were written from. Without rows, they are not valid. */
	struct counter_metrics metrics;
	struct counter_chunk *chunks;
	size_t n_chunks;
};

void counter_text_cache_deinit(struct counter_text_cache *cache);

/*
 * Writes pmud's own families into a compressed body, after label_sets_finish(). The readings must
 * be summed over CPUs. counter_text_cache_keep() must follow.
 */
void counter_text_write(struct exposition *out, const struct counter_metrics *metrics,
                        struct counter_text_cache *cache);

/* Takes over the metrics that were last written. They are NULL if the writing failed. */
void counter_text_cache_keep(struct counter_text_cache *cache, struct counter_metrics *metrics);

/* Writes cAdvisor's two families. per_cpu says whether the readings are of each CPU. */
void counter_text_write_cadvisor(struct exposition *out, const struct counter_metrics *metrics,
                                 bool per_cpu);
