/*
 * Looks up the metrics that Intel publishes. Its tables have two files for a processor: one in
 * Intel's own format, which has every metric and the top-down tree, and one with some of them in
 * perf's format.
 */
#pragma once

#include "lib/event/encoder.h"

/* The strings and the JSON belong to the encoder's tables. */
struct intel_metric {
	const json_t *json;
	/* It is from the file in perf's format. */
	bool in_perf_format;
	const char *name;
	const char *description;
	/* Such as "100%". Empty if there is none. */
	const char *scale_and_unit;
	/* On a hybrid processor, the core PMU that the metric is for. Otherwise NULL. */
	const char *pmu;
	/* It is in Intel's format, and of the top-down method, which Intel calls TMA. */
	bool is_tma;
	/* It is in Intel's format, where its formula gives a percentage. */
	bool is_percent;
	bool uses_uncore;
};

enum intel_lookup_flags {
	/*
	 * The name may also be an event's, so a metric in Intel's format must be spelt exactly:
	 * page_faults is a slip, and not the node Page_Faults.
	 */
	INTEL_IN_FORMULA = 1 << 0,
	/*
	 * Prefer Intel's format. perf's takes the sum over all instances of a PMU for granted, and
	 * some of its filters for Skylake are in the wrong bits.
	 */
	INTEL_FOR_DEVICE = 1 << 1,
};

struct intel_name {
	char text[128];
};

/* A string member of one of Intel's objects, or "". */
const char *intel_text(const json_t *object, const char *key);

/* Fills in the metric with that index. Returns 1, or 0 past the last. A name may come twice. */
int intel_metric_get(const struct pmud_encoder *encoder, size_t index, struct intel_metric *ret,
                     struct pmud_error *error);

/* Finds a metric by Intel's name or by perf's. Returns 1, or 0 if there is none. */
int intel_metric_find(const struct pmud_encoder *encoder, const char *name, uint32_t flags,
                      struct intel_metric *ret, struct pmud_error *error);

/* perf's name for a metric of the top-down method, such as tma_memory_bound. */
struct intel_name intel_perf_name(const struct intel_metric *metric);

/* Why the file in Intel's format is not there or was unreadable, or NULL. */
const char *intel_why_no_metrics(const struct pmud_encoder *encoder);

/* The mean retirement latency that Intel has measured. Returns 1, or 0 if it gives none. */
int intel_latency(const struct pmud_encoder *encoder, const char *event, double *ret,
                  struct pmud_error *error);
