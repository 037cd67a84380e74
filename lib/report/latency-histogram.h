/* A distribution of latencies. It keeps every distinct value, so its percentiles are exact. */
#pragma once

#include "lib/report/analysis.h"

struct latencies {
	/* A struct share_row by latency. */
	struct hashmap values;
	struct share all;
};

#define LATENCIES_EMPTY                                \
	{                                              \
		.values = HASHMAP_OF(struct share_row) \
	}

void latencies_deinit(struct latencies *latencies);

/* A latency of 0 is unknown, and is left out. Only -ENOMEM. */
int latencies_add(struct latencies *latencies, uint64_t period, uint64_t latency);

/* Writes null if there are none. Only -ENOMEM. */
int latencies_write(const struct latencies *latencies, const char *key, struct buffer *out);
