/*
 * What Linux does with a raw event select value. It keeps some bits of attr.config, sets others
 * itself from the attr's flags, and drops the rest silently. These functions add a warning for each
 * dropped bit.
 */
#pragma once

#include "lib/event/pmu-set.h"

/*
 * Encodes an event from a whole register value. The mode bits become exclude flags, and bits that
 * the kernel would drop cause a warning.
 */
int raw_config_from_perfevtsel(struct pmud_event *event, enum cpu_vendor vendor, uint64_t reg);

/*
 * Computes event->perfevtsel from the attr, and warns of each bit that will not reach the register.
 * On Arm it marks a common event that the core does not implement as implausible. pmu is the
 * event's core PMU.
 */
int raw_config_finish(struct pmud_event *event, const struct cpu_model *cpu, const struct pmu *pmu);
