/*
 * The core PMUs of this host, and the CPUs that each serves now. A hybrid processor has several.
 * These are the PMUs that events are opened on, whereas the PMUs of lib/event/pmu-set.h may
 * describe another processor model.
 */
#pragma once

#include "lib/base/bitmap.h"
#include "lib/event/sysfs-pmu.h"

struct core_pmu {
	struct sysfs_pmu sysfs;
	/* Every bit is set if the PMU does not list its CPUs. */
	struct bitmap cpus;
	bool lists_cpus;
};

struct core_pmus {
	struct core_pmu *items;
	size_t count;
};

/* Leaves out a PMU whose CPUs are all offline. */
int core_pmus_init(struct core_pmus *pmus, const char *sysfs, struct pmud_error *error);
void core_pmus_deinit(struct core_pmus *pmus);

/* The PMU that the kernel would give this event to, or NULL if that is no core PMU. */
const struct core_pmu *core_pmus_find(const struct core_pmus *pmus,
                                      const struct perf_event_attr *attr);

/* A CPU on which an event of the PMU can be tried. pmu may be NULL. */
int core_pmu_any_cpu(const struct core_pmu *pmu);
