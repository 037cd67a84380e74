/* Arithmetic over a profile's events: "ipc = instructions / cycles". */
#pragma once

#include "event/event.h"

enum {
	METRIC_LENGTH_MAX = 4096,
	METRIC_DEPTH_MAX = 32
};

enum metric_operation {
	METRIC_NUMBER,
	METRIC_EVENT,
	METRIC_NEGATE,
	METRIC_ADD,
	METRIC_SUBTRACT,
	METRIC_MULTIPLY,
	METRIC_DIVIDE,
};

struct metric_step {
	enum metric_operation operation;
	double number;
	/* An index into the events that the metric was parsed against. */
	size_t event;
};

struct metric {
	char *name;
	char *expression;
	/* In postfix order. */
	struct metric_step *steps;
	size_t n_steps;
};

/* On failure ret_offset is the place in the text. */
int metric_init(struct metric *metric, const char *text, const struct pmud_event_list *events,
                size_t *ret_offset, struct pmud_error *error);
void metric_deinit(struct metric *metric);

/* NAN stands for null: in an input that is dead, and in a result that needs one or divides by 0. */
double metric_evaluate(const struct metric *metric, const double *inputs);
