/*
 * The memory that all series together spend on their counts for each CPU, within PerCPUMemoryMax=.
 * A series that is refused memory gives up those counts. Its sums are kept apart, and stay exact.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct per_cpu_budget {
	/* Bytes. */
	uint64_t used;
	uint64_t max;
	/* How often a series has given up its counts for each CPU. */
	uint64_t n_refused;
};

static inline bool per_cpu_budget_take(struct per_cpu_budget *budget, uint64_t size)
{
	const bool fits = budget->used + size <= budget->max;

	if (fits)
		budget->used += size;
	else
		budget->n_refused++;
	return fits;
}
