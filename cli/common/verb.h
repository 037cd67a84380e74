/* A verb of pmuctl: its help, the options and arguments that it takes, and its entry point. */
#pragma once

#include "cli/common/invocation.h"

/* The options that only some verbs take, as bits. All take --socket, --json and --help. */
enum option_set {
	OPTION_PROFILE = 1 << 0,
	OPTION_PER_CPU = 1 << 1,
	OPTION_INTERVAL = 1 << 2,
	OPTION_COUNT = 1 << 3,
	OPTION_CPU = 1 << 4,
	OPTION_SYSFS = 1 << 5,
	OPTION_TABLES = 1 << 6,
	OPTION_INPUT = 1 << 7,
	/* --since and --until. */
	OPTION_SINCE = 1 << 8,
	OPTION_OUTPUT = 1 << 9,
	OPTION_BINARY = 1 << 10,
	OPTION_EVENT = 1 << 11,
	OPTION_LIMIT = 1 << 12,
	OPTION_EVENTS = 1 << 13,
	OPTION_FOR = 1 << 14,
	OPTION_SORT = 1 << 15,
	OPTION_LISTEN = 1 << 16,
	OPTION_CADVISOR = 1 << 17,
	OPTION_PPROF = 1 << 18,
	OPTION_TOKEN_FILE = 1 << 19,
	OPTION_TREE = 1 << 20,
	OPTION_BY = 1 << 21,
	OPTION_AT = 1 << 22,
	OPTION_STEP = 1 << 23,
	OPTION_CSV = 1 << 24,
	/* --before and --after, and a second --input. */
	OPTION_SIDES = 1 << 25,
	/* --event, for choosing among events and metrics that were counted. */
	OPTION_SERIES = 1 << 26,
	OPTION_REPEAT = 1 << 27,
	OPTION_LEVEL = 1 << 28,
};

struct verb {
	const char *name;
	const char *synopsis;
	const char *summary;
	/* Command lines, separated by newlines. */
	const char *examples;
	/* Bits of enum option_set. */
	uint32_t options;
	size_t arguments_min;
	size_t arguments_max;
	/* Returns the exit status. */
	int (*run)(const struct invocation *invocation);
};
