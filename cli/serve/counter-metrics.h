/* The families that are made of counters, whose subjects must be settled. */
#pragma once

#include "cli/serve/counters.h"

/* From a reading that is summed over CPUs. */
void counter_metrics_write(struct exposition *out, const struct counters *counters);

/* cAdvisor's two families. per_cpu says which kind of reading it is. */
void counter_metrics_write_cadvisor(struct exposition *out, const struct counters *counters,
                                    bool per_cpu);
