/*
 * The events that a formula names, collected while it is parsed and then bound to the events of a
 * list.
 */
#pragma once

#include "lib/metric/compiler.h"

/* What happens to an event that is not in the list. */
enum operand_rule {
	/* It is a fault of the formula. */
	OPERAND_LISTED,
	/* It joins the list. An unknown name is a fault of the formula. */
	OPERAND_MUST_EXIST,
	/* It joins the list. If it has no encoding, this host lacks the metric. */
	OPERAND_MUST_ENCODE,
	/* It joins the list even without an encoding, and so reads as unsupported. */
	OPERAND_MAY_FAIL,
};

struct operand {
	char *text;
	/* Its index in the list, or SIZE_MAX. */
	size_t event;
	enum operand_rule rule;
	/* In the formula. */
	size_t offset;
};

struct operands {
	struct operand *items;
	size_t count;
};

void operands_deinit(struct operands *operands);

/* Returns the operand's index, which is an old one's if that is the same. */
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
