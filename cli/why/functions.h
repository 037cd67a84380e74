/* Finds the function behind a finding, in the cgroup's samples. */
#pragma once

#include "cli/why/evidence.h"
#include "lib/sample/wait-kind.h"

struct grown_function {
	/* NULL if no function has grown by more than sampling can explain. The caller frees it. */
	char *symbol;
	/* Its shares of the running time, in the past and in the window. */
	double before;
	double after;
};

/* The function that has grown most since the past. Without samples, the evidence gets a note. */
struct grown_function functions_find_grown(struct evidence *evidence);

/* The stretch of the past with which that compares the window. */
struct time_window functions_past_window(const struct evidence *evidence);

/* Where in the cgroup's code its tasks waited. */
struct blocked_function {
	/* There are samples of [OffCPU] for the window. */
	bool is_sampled;
	/* The function with the most time, or NULL. The caller frees it. */
	char *symbol;
	/* Its share of the sampled time in that kind of wait. */
	double share;
};

/* It names no function unless the samples account for much of blocked_ns. */
struct blocked_function functions_find_blocked(struct evidence *evidence, enum wait_kind kind,
                                               double blocked_ns);
