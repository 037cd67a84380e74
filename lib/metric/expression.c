#include "lib/metric/expression.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <math.h>
#include <string.h>

/*
 * Intel's formulas spell out each metric that they use, so a term may occur hundreds of times. It
 * is stored once if it is among this many of the latest nodes.
 */
enum {
	SHARED_NODES_MAX = 1024
};

void expression_deinit(struct expression *expression)
{
	free(expression->nodes);
	*expression = (struct expression){};
}

static size_t arity(enum expression_operation operation)
{
	if (operation < EXPRESSION_ADD)
		return 0;
	return operation == EXPRESSION_SELECT ? 3 : 2;
}

static double apply(enum expression_operation operation, double a, double b)
{
	switch (operation) {
	case EXPRESSION_ADD:
		return a + b;
	case EXPRESSION_SUBTRACT:
		return a - b;
	case EXPRESSION_MULTIPLY:
		return a * b;
	case EXPRESSION_DIVIDE:
		return b == 0 ? NAN : a / b;
	case EXPRESSION_MIN:
		return MIN(a, b);
	case EXPRESSION_MAX:
		return MAX(a, b);
	case EXPRESSION_LESS:
		return a < b;
	case EXPRESSION_LESS_OR_EQUAL:
		return a <= b;
	case EXPRESSION_GREATER:
		return a > b;
	case EXPRESSION_GREATER_OR_EQUAL:
		return a >= b;
	case EXPRESSION_EQUAL:
		return a == b;
	case EXPRESSION_UNEQUAL:
		return a != b;
	case EXPRESSION_AND:
		return a != 0 && b != 0;
	case EXPRESSION_OR:
		return a != 0 || b != 0;
	default:
		return (a != 0) != (b != 0);
	}
}

/* An overflow becomes null at once. Otherwise dividing by it would give a believable 0. */
static double combine(enum expression_operation operation, double a, double b)
{
	const double value = isnan(a) || isnan(b) ? NAN : apply(operation, a, b);

	return isfinite(value) ? value : NAN;
}

static int append_node(struct expression *expression, struct expression_node node,
                       struct pmud_error *error)
{
	if (expression->count == EXPRESSION_NODES_MAX)
		return error_set(error, -E2BIG,
		                 "with the metrics that it names it has more than %d terms",
		                 EXPRESSION_NODES_MAX);

	struct expression_node *slot = ARRAY_APPEND(expression->nodes, expression->count);

	if (!slot)
		return error_oom(error);
	*slot = node;
	return (int)expression->count - 1;
}

static bool is_same_node(const struct expression_node *a, const struct expression_node *b)
{
	return a->operation == b->operation && a->number == b->number && a->input == b->input &&
	       memcmp(a->operands, b->operands, sizeof(a->operands)) == 0;
}

int expression_add(struct expression *expression, struct expression_node node,
                   struct pmud_error *error)
{
	if (arity(node.operation) > 0) {
		const struct expression_node *a = &expression->nodes[node.operands[0]];
		const struct expression_node *b = &expression->nodes[node.operands[1]];
		const bool known = b->operation == EXPRESSION_NUMBER;

		/*
		 * A constant condition selects its branch now, so that the events of the other
		 * branch are not counted.
		 */
		if (node.operation == EXPRESSION_SELECT && known && !isnan(b->number))
			return (int)node.operands[b->number != 0 ? 0 : 2];
		if (node.operation != EXPRESSION_SELECT && known &&
		    a->operation == EXPRESSION_NUMBER)
			node = (struct expression_node){ .number = combine(node.operation,
				                                           a->number, b->number) };
	}
	for (size_t i = expression->count; i-- > 0 && expression->count - i <= SHARED_NODES_MAX;)
		if (is_same_node(&expression->nodes[i], &node))
			return (int)i;
	return append_node(expression, node, error);
}

int expression_add_operation(struct expression *expression, enum expression_operation operation,
                             int a, int b, int c, struct pmud_error *error)
{
	const struct expression_node node = {
		.operation = operation, .operands = { (uint32_t)a, (uint32_t)b, (uint32_t)c }
	};

	return a < 0 || b < 0 || c < 0 ? MIN(a, MIN(b, c))
	                               : expression_add(expression, node, error);
}

int expression_add_number(struct expression *expression, double number, struct pmud_error *error)
{
	return expression_add(expression, (struct expression_node){ .number = number }, error);
}

int expression_add_all(struct expression *expression, const struct expression *other,
                       struct pmud_error *error)
{
	const uint32_t first = (uint32_t)expression->count;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < other->count; i++) {
		struct expression_node node = other->nodes[i];

		for (size_t j = 0; j < arity(node.operation); j++)
			node.operands[j] += first;
		r = append_node(expression, node, error);
	}
	return r;
}

void expression_prune(struct expression *expression, uint32_t root)
{
	bool needed[EXPRESSION_NODES_MAX] = {};
	uint16_t new_indexes[EXPRESSION_NODES_MAX] = {};

	needed[root] = true;
	for (size_t i = root + 1; i-- > 0;)
		for (size_t j = 0; needed[i] && j < arity(expression->nodes[i].operation); j++)
			needed[expression->nodes[i].operands[j]] = true;

	expression->count = 0;
	for (size_t i = 0; i <= root; i++) {
		struct expression_node node = expression->nodes[i];

		if (!needed[i])
			continue;
		for (size_t j = 0; j < arity(node.operation); j++)
			node.operands[j] = new_indexes[node.operands[j]];
		new_indexes[i] = (uint16_t)expression->count;
		expression->nodes[expression->count++] = node;
	}
}

/* How a node's value depends on the inputs. */
enum dependence {
	INDEPENDENT,
	ADDITIVE,
	OTHERWISE
};

static enum dependence dependence_of(const struct expression_node *node, const uint8_t *earlier)
{
	if (arity(node->operation) == 0)
		return node->operation == EXPRESSION_INPUT ? ADDITIVE : INDEPENDENT;

	const enum dependence a = earlier[node->operands[0]];
	const enum dependence b = earlier[node->operands[1]];

	switch (node->operation) {
	case EXPRESSION_ADD:
	case EXPRESSION_SUBTRACT:
		return a == b ? a : OTHERWISE;
	case EXPRESSION_MULTIPLY:
		return MIN(a, b) == INDEPENDENT ? MAX(a, b) : OTHERWISE;
	case EXPRESSION_DIVIDE:
		return b == INDEPENDENT ? a : OTHERWISE;
	default:
		return OTHERWISE;
	}
}

bool expression_is_additive(const struct expression *expression)
{
	uint8_t dependences[EXPRESSION_NODES_MAX] = {};

	for (size_t i = 0; i < expression->count; i++)
		dependences[i] = (uint8_t)dependence_of(&expression->nodes[i], dependences);
	return expression->count > 0 && dependences[expression->count - 1] == ADDITIVE;
}

static double value_of(const struct expression_node *node, const double *values,
                       const double *inputs, const struct expression_span *span)
{
	const uint32_t *operands = node->operands;

	switch (node->operation) {
	case EXPRESSION_NUMBER:
		return node->number;
	case EXPRESSION_INPUT:
		return inputs[node->input];
	case EXPRESSION_SECONDS:
		return span->seconds;
	case EXPRESSION_CPUS:
		return span->cpus;
	case EXPRESSION_SELECT:
		if (isnan(values[operands[1]]))
			return NAN;
		return values[operands[values[operands[1]] != 0 ? 0 : 2]];
	default:
		return combine(node->operation, values[operands[0]], values[operands[1]]);
	}
}

double expression_evaluate(const struct expression *expression, const double *inputs,
                           const struct expression_span *span)
{
	double values[EXPRESSION_NODES_MAX];
	double value = NAN;

	for (size_t i = 0; i < expression->count; i++)
		value = values[i] = value_of(&expression->nodes[i], values, inputs, span);
	/* The sum turns -0 into 0. */
	return value + 0.0;
}
