/*
 * Compiles formulas into metrics. A name in a formula refers to an event in the scope's list, an
 * earlier metric, one of Intel's published metrics, or a new event, which is then added to the
 * list. Event names are resolved last, so that those in a branch which a constant condition rules
 * out need not exist.
 */
#pragma once

#include "lib/metric/constants.h"
#include "lib/metric/metric.h"

enum {
	METRIC_LENGTH_MAX = 4096,
	METRIC_REFERENCES_DEPTH_MAX = 32
};

struct metric_scope {
	const struct pmud_encoder *encoder;
	struct constants *constants;
	/* Events that a formula needs are appended, but only if the metric compiles. */
	struct pmud_event_list *events;
	const struct metric *metrics;
	size_t n_metrics;
	/*
	 * If true, a formula may add any event to the list. If false, it may add only one whose
	 * name has a dot, as vendors' names do, or is in the syntax of perf's metrics: "cycles"
	 * beside a listed "cycles:u" is more likely a mistake than a request for a second counter.
	 */
	bool open;
	/* The events are for a socket or a device, not for a cgroup. */
	bool host_wide;
};

/*
 * Compiles "NAME = FORMULA". After a failure, *ret_offset is the position of the error in the text.
 * This and the next two functions fail with -ENODEV if the formula is valid but this host lacks
 * what it needs.
 */
int metric_define(struct metric *metric, const struct metric_scope *scope, const char *text,
                  size_t *ret_offset, struct pmud_error *error);
/*
 * Compiles the formula of one of pmud's presets. Its names are events, and all must have an
 * encoding.
 */
int metric_define_built_in(struct metric *metric, const struct metric_scope *scope,
                           const char *name, const char *formula, struct pmud_error *error);
/* Compiles the metric that Intel publishes under that name. */
int metric_define_intel(struct metric *metric, const struct metric_scope *scope, const char *name,
                        struct pmud_error *error);

/* Defines a metric that is always null, in place of one that this host cannot compute. */
int metric_define_absent(struct metric *metric, const char *name);
