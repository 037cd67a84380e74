/* A named formula over a list of events: "ipc = instructions / cycles". */
#pragma once

#include "lib/event/event.h"
#include "lib/metric/expression.h"

struct metric {
	char *name;
	char *text;
	/* Its line in its profile. */
	uint32_t line;
	/* The value times scale is the quantity in unit, which may be empty. */
	double scale;
	char unit[EVENT_UNIT_MAX + 1];
	/* It is one of those that Intel publishes. */
	bool published;
	/* Empty for a metric that this host lacks, which is always null. */
	struct expression expression;
	/*
	 * For each of the expression's inputs, an index into the event list. No index occurs twice.
	 */
	size_t *inputs;
	size_t n_inputs;
};

void metric_deinit(struct metric *metric);

/* text is a scale and a unit, as in "100%" or "1MB/s". Any other text changes nothing. */
void metric_set_unit(struct metric *metric, const char *text);

/* After a failure, the caller must still call metric_deinit(). */
int metric_copy(struct metric *metric, const struct metric *source);

/*
 * quantities has a scaled value for each event of the list. NAN stands for null, and any null input
 * makes the result null.
 */
double metric_evaluate(const struct metric *metric, const double *quantities,
                       const struct expression_span *span);
