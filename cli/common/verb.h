/* What a verb of pmuctl is given, and the verbs that there are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bits. --socket, --json and --help go with every verb. */
enum option_set {
	OPTION_PROFILE = 1 << 0,
	OPTION_PER_CPU = 1 << 1,
	OPTION_INTERVAL = 1 << 2,
	OPTION_COUNT = 1 << 3,
	OPTION_CPU = 1 << 4,
	OPTION_SYSFS = 1 << 5,
	OPTION_TABLES = 1 << 6,
	OPTION_INPUT = 1 << 7,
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
};

/* The values of an option that may be repeated. */
struct repeated {
	const char **items;
	size_t count;
};

/* A string is NULL, and a number 0, where the option was not given. */
struct invocation {
	const char *socket;
	const char *profile;
	const char *cpu;
	const char *sysfs;
	const char *tables;
	const char *input;
	const char *output;
	const char *binary;
	/* The last of events. */
	const char *event;
	struct repeated events;
	struct repeated presets;
	struct repeated metrics;
	const char *sort;
	const char *listen;
	const char *token_file;
	bool cadvisor;
	bool pprof;
	bool json;
	bool per_cpu;
	uint32_t interval_ms;
	uint64_t count;
	uint64_t since_ns;
	uint64_t for_ns;
	uint64_t limit;

	/* What follows the verb. */
	char *const *arguments;
	size_t n_arguments;
	/* How many of those stood after "--". */
	size_t n_after_dashes;
};

struct verb {
	const char *name;
	const char *synopsis;
	const char *summary;
	/* One to a line. */
	const char *examples;
	uint32_t options;
	size_t arguments_min;
	size_t arguments_max;
	/* Returns the exit status. */
	int (*run)(const struct invocation *invocation);
};

extern const struct verb check_verb;
extern const struct verb compose_verb;
extern const struct verb decode_verb;
extern const struct verb dump_verb;
extern const struct verb encode_verb;
extern const struct verb export_verb;
extern const struct verb hold_verb;
extern const struct verb import_verb;
extern const struct verb list_verb;
extern const struct verb log_level_verb;
extern const struct verb read_verb;
extern const struct verb reload_verb;
extern const struct verb report_verb;
extern const struct verb ri_verb;
extern const struct verb selftest_verb;
extern const struct verb serve_verb;
extern const struct verb stat_verb;
extern const struct verb status_verb;
extern const struct verb top_verb;
extern const struct verb watch_verb;
