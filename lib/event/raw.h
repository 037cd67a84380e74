/*
 * What Linux does with a raw event select value. It keeps some bits of attr.config, sets others
 * itself from the attr's flags, and drops the rest without a word. pmud says the word.
 */
#pragma once

#include "lib/event/pmu-set.h"

/* From a whole register: its mode bits become exclude flags, and what is dropped is warned of. */
int raw_from_perfevtsel(struct pmud_event *event, enum cpu_vendor vendor, uint64_t reg);

/*
 * Works out event->perfevtsel from the attr, and warns of each bit that will not get there.
 * On Arm it doubts a common event that the core does not implement. pmu is its core PMU.
 */
int raw_finish(struct pmud_event *event, const struct cpu_model *cpu, const struct pmu *pmu);
