/*
 * A model of how the kernel assigns a group's events to counters, built from the constraints in
 * cores.txt. It answers where the kernel cannot be asked.
 */
#pragma once

#include "lib/plan/group-probe.h"

/* Whether the event takes one of a core PMU's counters. */
bool counter_model_takes_counter(const struct pmud_event *event, const struct pmu_set *pmus);

/*
 * Intel's topdown-* events count only in a group that slots leads. Each of these looks at one part
 * of an event.
 */
bool counter_model_needs_slots(const struct pmud_event *part);
bool counter_model_is_slots(const struct pmud_event *part);

#define INTEL_SLOTS_CONFIG 0x0400

/*
 * Fills in the probe as group_probe_run() would. With watchdog, the NMI watchdog has pinned a count
 * of cycles.
 */
void counter_model_assign(struct group_probe *probe, const struct cpu_model *cpu,
                          const struct pmu *pmu, bool watchdog);
