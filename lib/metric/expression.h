/*
 * An arithmetic expression as a list of nodes, each of which comes after its operands. A node may
 * be an operand of many others, so a formula that is named many times is stored once.
 */
#pragma once

#include <pmud/error.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	EXPRESSION_NODES_MAX = 8192
};

enum expression_operation {
	EXPRESSION_NUMBER,
	EXPRESSION_INPUT,
	EXPRESSION_SECONDS,
	EXPRESSION_CPUS,

	EXPRESSION_ADD,
	EXPRESSION_SUBTRACT,
	EXPRESSION_MULTIPLY,
	EXPRESSION_DIVIDE,
	EXPRESSION_MIN,
	EXPRESSION_MAX,
	EXPRESSION_LESS,
	EXPRESSION_LESS_OR_EQUAL,
	EXPRESSION_GREATER,
	EXPRESSION_GREATER_OR_EQUAL,
	EXPRESSION_EQUAL,
	EXPRESSION_UNEQUAL,
	EXPRESSION_AND,
	EXPRESSION_OR,
	EXPRESSION_XOR,

	/* The first operand if the second is not 0, else the third. */
	EXPRESSION_SELECT,
};

struct expression_node {
	enum expression_operation operation;
	uint32_t operands[3];
	/* The value of an EXPRESSION_NUMBER, and the index of an EXPRESSION_INPUT. */
	double number;
	size_t input;
};

struct expression {
	struct expression_node *nodes;
	size_t count;
};

/*
 * The time and the number of CPUs that the counts cover: the values of EXPRESSION_SECONDS and
 * EXPRESSION_CPUS.
 */
struct expression_span {
	double seconds;
	double cpus;
};

void expression_deinit(struct expression *expression);

/*
 * Adds a node, folding constants. Returns the index of the node that has its value, which may be an
 * existing one.
 */
int expression_add(struct expression *expression, struct expression_node node,
                   struct pmud_error *error);
/* The same from the operands' indexes. If one is a negative errno, that is returned. */
int expression_add_operation(struct expression *expression, enum expression_operation operation,
                             int a, int b, int c, struct pmud_error *error);
int expression_add_number(struct expression *expression, double number, struct pmud_error *error);

/* Appends all the nodes of other. Returns the new index of its last node. */
int expression_add_all(struct expression *expression, const struct expression *other,
                       struct pmud_error *error);

/* Drops the nodes that root does not depend on, so that root becomes the last node. */
void expression_prune(struct expression *expression, uint32_t root);

/* Whether it is a weighted sum of its inputs, as a bandwidth is and a ratio is not. */
bool expression_is_additive(const struct expression *expression);

/*
 * The value of the last node. NAN means null, and results from a null operand, a zero divisor or an
 * overflow.
 */
double expression_evaluate(const struct expression *expression, const double *inputs,
                           const struct expression_span *span);
