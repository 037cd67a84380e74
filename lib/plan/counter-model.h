/* Which counters a group needs, worked out from the tables. It stands in where no trial can run. */
#pragma once

#include "lib/plan/group-probe.h"

/* Whether it takes one of a core PMU's counters. */
bool counter_model_takes_counter(const struct pmud_event *event, const struct pmu_set *pmus);

/* Intel's topdown fields count only in a group that slots leads. Each looks at one part. */
bool counters_needs_slots(const struct pmud_event *part);
bool counters_is_slots(const struct pmud_event *part);

enum {
	COUNTERS_SLOTS_CONFIG = 0x0400
};

/* As trial_run() would have it. With watchdog, the NMI watchdog has pinned a count of cycles. */
void counters_model(struct trial *trial, const struct cpu_model *cpu, const struct pmu *pmu,
                    bool watchdog);
