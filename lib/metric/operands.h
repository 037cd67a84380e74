/*
 * The events that a formula names, collected while it is parsed and then bound to the events of a
 * list.
 */
#pragma once

#include "lib/metric/compiler.h"

/* What happens to an event that is not in the list. */
enum operand_rule {
	/* The formula is in error. */
	OPERAND_LISTED,
	/* The event is added to the list. If its name is unknown, the formula is in error. */
	OPERAND_MUST_EXIST,
	/*
	 * The event is added to the list. If it has no encoding, this host cannot compute the
	 * metric.
	 */
	OPERAND_MUST_ENCODE,
	/* The event is added even if it has no encoding, and then reads as unsupported. */
	OPERAND_MAY_FAIL,
	/*
	 * It is no event, and its text says why this host cannot compute a metric that needs it.
	 * Like an event, it does no harm in a branch that a constant condition rules out.
	 */
	OPERAND_UNAVAILABLE,
};

struct operand {
	char *text;
	/* Its index in the list, or SIZE_MAX. */
	size_t event;
	enum operand_rule rule;
	/* The position of its name in the formula. */
	size_t offset;
};

struct operands {
	struct operand *items;
	size_t count;
};

void operands_deinit(struct operands *operands);

/* Returns the operand's index. An existing operand with the same text and event is reused. */
int operands_add(struct operands *operands, const char *text, size_t event, enum operand_rule rule,
                 size_t offset);

/* The index of the event with that name, or SIZE_MAX. */
size_t operands_find_listed(const struct pmud_event_list *events, const char *name);

/*
 * Replaces the operand indexes in the metric's expression with indexes into metric->inputs, which
 * it fills.
 */
int operands_bind(struct operands *operands, const struct metric_scope *scope,
                  struct metric *metric, size_t *ret_offset, struct pmud_error *error);
