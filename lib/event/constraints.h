/* Finds which counters of an x86 core can count an event, by the constraints in Linux's drivers. */
#pragma once

#include "lib/event/cpu-db.h"
#include "lib/event/event.h"

/*
 * Sets counters, fixed_counters, fixed_only and paired of one part from its code, whichever source
 * that came from. Where the driver has no constraint, a mask from Intel's tables stays.
 */
void constraints_apply(struct pmud_event *part, enum cpu_vendor vendor,
                       const struct cpu_db_row *core);
