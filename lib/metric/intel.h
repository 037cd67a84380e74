/* Looks up the metrics that Intel publishes, in perf's format, in its tables. */
#pragma once

#include "lib/event/encoder.h"

/* The strings belong to the encoder's tables. */
struct intel_metric {
	const char *name;
	const char *formula;
	const char *description;
	/* Such as "100%". Empty if there is none. */
	const char *scale_and_unit;
	/* On a hybrid processor, the core PMU that the metric is for. Otherwise NULL. */
	const char *pmu;
};

/* Fills in the metric with that index. Returns 1, or 0 past the last. */
int intel_metric_get(const struct pmud_encoder *encoder, size_t index, struct intel_metric *ret,
                     struct pmud_error *error);

/* Returns 1, or 0 if there is none of that name. */
int intel_metric_find(const struct pmud_encoder *encoder, const char *name,
                      struct intel_metric *ret, struct pmud_error *error);

/* For EVENT:R, the mean retirement latency that Intel has measured. */
int intel_latency(const struct pmud_encoder *encoder, const char *event, double *ret,
                  struct pmud_error *error);
