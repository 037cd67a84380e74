/* The parsed command line that a verb runs with. */
#pragma once

#include "cli/common/time-window.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The values of an option that may be repeated. */
struct option_values {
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
	/* The last item of inputs, for verbs that take only one. */
	const char *input;
	struct option_values inputs;
	const char *output;
	const char *binary;
	/* The last item of events, for verbs that take only one. */
	const char *event;
	struct option_values events;
	struct option_values presets;
	struct option_values metrics;
	const char *by;
	const char *sort;
	const char *listen;
	const char *token_file;
	bool cadvisor;
	bool pprof;
	bool help;
	bool version;
	bool json;
	bool csv;
	bool per_cpu;
	bool tree;
	uint32_t interval_ms;
	uint64_t count;
	uint64_t repeat;
	uint64_t step_ns;
	uint64_t for_ns;
	uint64_t limit;
	uint64_t level;
	/* --since and --until. */
	struct time_window window;
	struct time_window before;
	struct time_window after;
	/* In CLOCK_REALTIME. */
	uint64_t at_ns;

	/* The words after the verb that are not options. */
	char *const *arguments;
	size_t n_arguments;
	/* How many of those stood after "--". */
	size_t n_after_dashes;
};

/* These return the exit status, and print the message of a failure. */

/* Checks the first argument as a CGROUP. *ret is NULL if there is none. */
int invocation_cgroup(const struct invocation *invocation, const char **ret);

/* Makes one call to the daemon. parameters is the text of a JSON object. The caller owns *ret. */
int invocation_call(const struct invocation *invocation, const char *method, const char *parameters,
                    json_t **ret);
