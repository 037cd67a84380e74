/*
 * A model of how the kernel assigns a group's events to counters, built from the constraints in
 * lib/event/cores.txt. The planner uses it when it cannot open the events.
 */
#pragma once

#include "lib/plan/group-probe.h"

/* Whether the event takes one of a core PMU's counters. */
bool counter_model_takes_counter(const struct pmud_event *event, const struct pmu_set *pmus);

/*
 * Intel's topdown-* events, called topdown fields, count only in a group whose leader is the slots
 * event. Both functions test one part of an event (see struct pmud_event).
 */
bool counter_model_needs_slots(const struct pmud_event *part);
bool counter_model_is_slots(const struct pmud_event *part);

#define INTEL_SLOTS_CONFIG 0x0400

/*
 * Fills in the probe as group_probe_run() would. If watchdog is true, the model assumes that the
 * NMI watchdog has pinned a cycles event.
 */
void counter_model_assign(struct group_probe *probe, const struct cpu_model *cpu,
                          const struct pmu *pmu, bool watchdog);
