/* Finds the removed cgroups of which totals or samples are still in memory. */
#pragma once

#include "daemon/history/recorder.h"
#include "daemon/history/sample-recorder.h"

/* Renews configuration->removed. Call it before the profiles change. */
int removed_cgroups_renew(struct configuration *configuration, const struct counting *counting,
                          const struct sample_recorder *samples);
