/* Parses a formula in perf's metric language into an expression. The caller resolves the names. */
#pragma once

#include "lib/metric/expression.h"

#include <stdbool.h>

enum {
	PARSER_DEPTH_MAX = 32
};

#define PARSER_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789.-"

struct parser_name {
	/*
	 * The name without quotes and backslashes, and with a slash for each '@'. A constant keeps
	 * its '#'.
	 */
	const char *text;
	size_t offset;
	/* It had a backslash or an '@', as only a formula that was written for perf does. */
	bool in_perf_form;
	/*
	 * It is the argument of has_event(), so resolve() must give 1 or 0 in place of its value.
	 */
	bool in_has_event;
};

struct parser {
	struct expression *expression;
	/*
	 * A '-' always subtracts, as in perf. If false, a name may contain one, as page-faults
	 * does.
	 */
	bool dash_subtracts;
	/*
	 * Adds the nodes for a name to the expression, and returns the index of the node with its
	 * value, or a negative errno.
	 */
	int (*resolve)(struct parser *parser, const struct parser_name *name);
	struct pmud_error *error;

	const char *text;
	/* The current position in text. After a failure, the position of the error. */
	const char *cursor;
	size_t depth;
};

/* Adds the formula's nodes to the expression, and returns the index of its root node. */
int parser_run(struct parser *parser, const char *text);
