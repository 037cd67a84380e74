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
	 * Without quotes and backslashes, and with a slash for each '@'. A constant keeps its '#'.
	 */
	const char *text;
	size_t offset;
	/* It had a backslash or an '@', as only a formula that was written for perf does. */
	bool in_perf_form;
	/*
	 * It is the argument of has_event(), so resolve() must give 1 or 0 in place of its value.
	 */
	bool asked_about;
};

struct parser {
	struct expression *expression;
	/* To perf, a '-' always subtracts. */
	bool dash_subtracts;
	/* Returns the index of a node. */
	int (*resolve)(struct parser *parser, const struct parser_name *name);
	struct pmud_error *error;

	const char *text;
	/* After a failure, its place. */
	const char *cursor;
	size_t depth;
};

/* Adds the text's nodes, and returns the index of its value. */
int parser_run(struct parser *parser, const char *text);
