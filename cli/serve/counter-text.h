/* Writes the metric families of counters, after compact_answer_finish(). */
#pragma once

#include "cli/serve/counter-metrics.h"

/* Writes pmud's own families. The readings must be summed over CPUs. */
void counter_text_write(struct exposition *out, const struct counter_metrics *metrics);

/* Writes cAdvisor's two families. */
void counter_text_write_cadvisor(struct exposition *out, const struct counter_metrics *metrics);
