/*
 * Compiles formulas into metrics. A name in a formula is a listed event, an earlier metric, one of
 * Intel's metrics, or an event that is added to the list for the metric's sake. Events are bound
 * last, so that those in a branch which a constant condition rules out need not exist.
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
	/* It grows, but only if the metric is made. */
	struct pmud_event_list *events;
	const struct metric *metrics;
	size_t n_metrics;
	/*
	 * Any event may be added. Otherwise only one with a vendor's name may: "cycles" beside a
	 * listed "cycles:u" is more likely a mistake than a wish for a second counter.
	 */
	bool open;
	/* The events are for a socket or a device, not for a cgroup. */
	bool host_wide;
};

/*
 * Each fails with -ENODEV where the formula is sound but this host lacks what it needs. After a
 * failure, ret_offset is its position in the text.
 */
int metric_define(struct metric *metric, const struct metric_scope *scope, const char *text,
                  size_t *ret_offset, struct pmud_error *error);
/* A formula that is pmud's own: names are events, and all must have an encoding. */
int metric_define_built_in(struct metric *metric, const struct metric_scope *scope,
                           const char *name, const char *formula, struct pmud_error *error);
int metric_define_intel(struct metric *metric, const struct metric_scope *scope, const char *name,
                        struct pmud_error *error);

/* One that is always null. */
int metric_define_absent(struct metric *metric, const char *name);
