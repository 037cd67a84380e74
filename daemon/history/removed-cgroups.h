/* Finds the removed cgroups of which totals or samples are still in memory. */
#pragma once

#include "daemon/history/recorder.h"
#include "daemon/history/sample-recorder.h"

/* Replaces removed with them, and with their readers under the configuration that is ending. */
int removed_cgroups_renew(struct removed_cgroups *removed, const struct configuration *ending,
                          const struct counting *counting, const struct sample_recorder *samples);
