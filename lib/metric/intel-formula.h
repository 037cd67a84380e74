/*
 * Rewrites the formulas of Intel's own format in perf's metric language. In that format a formula
 * has aliases, such as a and b, for the events and constants that are listed beside it. In what
 * comes out, a percentage is a share from 0 to 1, as it is in perf.
 */
#pragma once

#include "lib/metric/intel.h"

/*
 * The metric's formula, which is only copied if it is in perf's format. The caller frees *ret.
 * Fails with -EINVAL if it has a name that is not known.
 */
int intel_metric_formula(const struct pmud_encoder *encoder, const struct intel_metric *metric,
                         char **ret, struct pmud_error *error);

/*
 * The condition under which Intel deems the metric worth a closer look, over the names of metrics.
 * *ret is NULL if it has none, or one that names an unknown metric. Otherwise the caller frees it.
 */
int intel_metric_threshold(const struct pmud_encoder *encoder, const struct intel_metric *metric,
                           char **ret, struct pmud_error *error);

/* Whether the formula differs with SMT, which is where it uses the cycles of the whole core. */
bool intel_metric_depends_on_smt(const struct intel_metric *metric);
