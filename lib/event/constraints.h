/* Finds which counters of an x86 core can count an event, by the constraints in Linux's drivers. */
#pragma once

#include "lib/event/cpu-db.h"
#include "lib/event/event.h"

/*
 * Sets counters, fixed_counters, fixed_only and paired in one part of an event (see struct
 * pmud_event) from its event code, wherever its name was found. If the driver has no constraint for
 * the code, a mask of counters from Intel's tables is kept.
 */
void constraints_apply(struct pmud_event *part, enum cpu_vendor vendor,
                       const struct cpu_db_row *core);
