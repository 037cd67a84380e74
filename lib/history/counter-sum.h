/* One series summed over several ticks, with the states that such a sum deserves. */
#pragma once

#include "lib/history/cgroups.h"
#include "lib/history/counter-layout.h"

struct counter_wait {
	/*
	 * Both are in memory that outlives the sum. behind is empty, or a cgroup's path. If that
	 * has names, a newline and the text of container_names_encode() follow.
	 */
	const char *cause;
	const char *behind;
	uint64_t ns;
};

struct counter_sum {
	struct hash_key key;
	uint64_t cgroup_id;
	/* NULL in a walk without a selection. */
	const struct history_cgroup *cgroup;
	/* That of its last tick. NULL until it has one. */
	const struct counter_layout *layout;
	/* N_COUNTER_FIELDS for each event. */
	uint64_t *fields;
	struct counter_status *statuses;
	struct counter_wait *waits;
	size_t n_waits;
	bool gone;
	/* The length of its ticks, and the store time at which the last ended. */
	uint64_t covered_ns;
	uint64_t to_ns;
	/* Why it lacks some ticks in which the cgroup existed, or NULL. */
	const char *lack;
	/* The encoded status that was last merged. Merging it again would change nothing. */
	const void *last_status;
};

void counter_sum_deinit(struct counter_sum *sum);

/*
 * Merges one tick's status, after which the caller adds to the fields. The layout and the status
 * must outlive the sum, and equal ones must be at one address. Fails with -ENOMEM.
 */
int counter_sum_add_status(struct counter_sum *sum, const struct counter_layout *layout,
                           struct cursor status);

/* name has the two strings, and is held to the same rules. */
int counter_sum_add_wait(struct counter_sum *sum, struct cursor name, uint64_t ns);

/* Settles the states, after the last tick. */
void counter_sum_finish(struct counter_sum *sum);

/* ret has room for the layout's metrics. NAN is null. */
void counter_sum_evaluate(const struct counter_sum *sum, uint32_t n_cpus, double *ret);
