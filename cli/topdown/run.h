/*
 * What the steps of one 'pmuctl topdown' share. Each step installs a live profile of its own, which
 * ends with its connection. So only one step's events are on the PMU at a time, and none are left
 * there, however pmuctl ends.
 */
#pragma once

#include "cli/common/invocation.h"
#include "cli/common/live-profile.h"
#include "cli/common/wait-loop.h"
#include "lib/base/text.h"

struct topdown_run {
	const struct invocation *invocation;
	/* The CGROUP argument, and the path of the one cgroup that it has matched. */
	const char *cgroup;
	char *path;
	/* The first reading of that cgroup, for its names. */
	json_t *reading;
	/* The reply to io.pmud.events.GetTopdown. */
	json_t *tree;
	/* By a metric's name: its value, or else a string that says why it has none. */
	json_t *values;
	/* Sentences for the end of the result. */
	struct text_list notes;
	struct wait_loop loop;
	/* A signal has come, or the cgroup has gone. What has been measured is still shown. */
	bool stopped;
};

void topdown_run_deinit(struct topdown_run *run);

/* These return the exit status, and print the message of a failure. */

/* Fetches the tree, and forgets the values of an earlier one. */
int topdown_run_fetch_tree(struct topdown_run *run, bool built_in);

/* Waits while the profile measures, or until a signal comes. */
int topdown_run_wait(struct topdown_run *run, const struct live_profile *profile, uint64_t span_ns);

/* Adds a formatted note, unless it is there. */
#define topdown_run_note(run, ...)                                                            \
	(text_list_add_once(&(run)->notes, __VA_ARGS__) < 0 ? output_failure("out of memory") \
	                                                    : EXIT_SUCCESS)

/* The node of that name, or NULL. */
json_t *topdown_run_node(const struct topdown_run *run, const char *name);
