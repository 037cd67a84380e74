/* A named formula over a list of events: "ipc = instructions / cycles". */
#pragma once

#include "lib/event/event.h"
#include "lib/metric/expression.h"

struct metric {
	char *name;
	char *text;
	/* In its profile. */
	uint32_t line;
	/* The value times scale is the quantity in unit, which may be empty. */
	double scale;
	char unit[EVENT_UNIT_MAX + 1];
	/* Empty for a metric that this host lacks, which is always null. */
	struct expression expression;
	/* For each of the expression's inputs, an index into the events. None is there twice. */
	size_t *inputs;
	size_t n_inputs;
};

void metric_deinit(struct metric *metric);

/* Leaves a half-built metric if it fails. */
int metric_copy(struct metric *metric, const struct metric *source);

/* quantities has one for each event. NAN stands for null, as any input that is dead makes it. */
double metric_evaluate(const struct metric *metric, const double *quantities,
                       const struct expression_span *span);
