/* A histogram of latencies. It has an entry for every distinct value, so percentiles are exact. */
#pragma once

#include "lib/report/hist.h"

struct latency_histogram {
	/* HASHMAP_OF(struct hist_entry), by latency. The owner sets it up and frees it. */
	struct hashmap values;
	/* For hist_ensure(), by the low bits of the latency. */
	uint32_t hints[256];
	struct hist_stat all;
};

/* A latency of 0 is unknown, and is left out. Fails only with -ENOMEM. */
int latency_histogram_add(struct latency_histogram *histogram, const struct record_sample *sample);

/* Writes null if it is empty. Fails only with -ENOMEM. */
int latency_histogram_write(const struct latency_histogram *histogram, const char *key,
                            struct buffer *out);
