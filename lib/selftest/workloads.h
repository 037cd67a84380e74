/* The self-test's workloads, whose event counts are known in advance. */
#pragma once

#include <stddef.h>

enum {
	/* The number of branches in workload_random_branches(). Each is taken or not at random. */
	WORKLOAD_BRANCHES = 200000,
	WORKLOAD_PAGES = 256,
};

/* The branch is written in assembly, and exists for the same architectures as count_test_loop(). */
void workload_random_branches(void);

/* Touches WORKLOAD_PAGES fresh pages. */
void workload_fault(void);

/* A buffer that is larger than a core's private caches. */
struct workload_memory {
	volatile char *start;
	size_t size;
};

int workload_memory_init(struct workload_memory *memory);
void workload_memory_deinit(struct workload_memory *memory);

/*
 * Faults the buffer's pages in again, and loads from them in an order that no prefetcher can
 * predict.
 */
void workload_memory_walk(const struct workload_memory *memory);
