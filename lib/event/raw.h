/*
 * What Linux does with an x86 event select value. It keeps some bits of attr.config, sets others
 * itself from the attr's flags, and drops the rest without a word. pmud says the word.
 */
#pragma once

#include "event/event.h"

/* From a whole register: its mode bits become exclude flags, and what is dropped is warned of. */
int raw_from_perfevtsel(struct pmud_event *event, enum cpu_vendor vendor, uint64_t reg);

/*
 * Works out event->perfevtsel from the attr, and warns of each bit that will not get there.
 * format_mask holds the bits that the PMU lists in sysfs, or is 0 where the PMU is not at hand.
 */
int raw_finish(struct pmud_event *event, const struct cpu_model *cpu, uint64_t format_mask);
