/* Finds the function behind a finding, in the cgroup's samples. */
#pragma once

#include "cli/why/evidence.h"
#include "lib/sample/wait-kind.h"

/* The stacks reports of the past and of the window. Either may be NULL. */
struct sampled_stacks {
	json_t *before;
	json_t *after;
};

/* past may be NULL. Without samples, the evidence gets a note. */
void functions_fetch_stacks(struct sampled_stacks *stacks, struct evidence *evidence,
                            const struct time_window *past);
void sampled_stacks_deinit(struct sampled_stacks *stacks);

struct grown_function {
	/* NULL if no function has grown by more than sampling can explain. The caller frees it. */
	char *symbol;
	/* Its shares of the running time, in the past and in the window. */
	double before;
	double after;
};

/* The function that has grown most. chance is that of naming one although none has. */
struct grown_function functions_find_grown(struct evidence *evidence,
                                           const struct sampled_stacks *stacks, double chance,
                                           bool with_kernel);

/* The latest part of the past that ends by to_ns: enough to compare with, and quick to report on.
 */
struct time_window functions_past_window(const struct evidence *evidence, uint64_t to_ns);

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
