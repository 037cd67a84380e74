/* Pieces of work whose event counts are known without a PMU. */
#pragma once

#include <stddef.h>

enum {
	/* Each of these goes either way at random. */
	WORKLOAD_BRANCHES = 200000,
	WORKLOAD_PAGES = 256,
};

/* The branch is assembly. It exists for the same architectures as count_test_loop(). */
void workload_random_branches(void);

/* Touches WORKLOAD_PAGES fresh pages. */
void workload_fault(void);

/* A buffer that is larger than the caches that a core has to itself. */
struct workload_memory {
	volatile char *start;
	size_t size;
};

int workload_memory_init(struct workload_memory *memory);
void workload_memory_deinit(struct workload_memory *memory);

/* Faults its pages in anew, and loads from them in an order that no prefetcher follows. */
void workload_memory_walk(const struct workload_memory *memory);
