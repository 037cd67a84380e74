/* Confines the calling thread to some CPUs for the length of a scope. */
#pragma once

#include "lib/event/pmu-set.h"

/* The thread's previous affinity. It starts zeroed. */
struct affinity {
	struct bitmap previous;
	bool changed;
};

int affinity_set(struct affinity *affinity, const struct bitmap *cpus);

/*
 * Confines the thread to the CPUs of a core PMU. Does nothing if the processor has only one core
 * PMU.
 */
int affinity_set_pmu(struct affinity *affinity, const struct pmu_set *pmus, const struct pmu *pmu);

void affinity_restore(struct affinity *affinity);
