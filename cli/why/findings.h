/*
 * Decides what stands out in the evidence. pmuctl-why(1) gives the rules.
 *
 * Only a cgroup that had the CPU while this one waited is ever named as a cause.
 */
#pragma once

#include "cli/why/functions.h"
#include "cli/why/suspects.h"

enum finding_cause {
	CAUSE_OTHER_CGROUP,
	CAUSE_OWN_THREADS,
	CAUSE_QUOTA,
	CAUSE_STEAL,
	CAUSE_IO,
	CAUSE_LOCK,
	CAUSE_MEMORY,
	CAUSE_PIPELINE,
	CAUSE_MORE_WORK,
	N_FINDING_CAUSES
};

enum {
	FINDINGS_MAX = 5
};

struct finding {
	enum finding_cause cause;
	/* The time that it accounts for, and its share of the cgroup's busy time. */
	double ns;
	double share;
	/* The share in the past, or NAN. */
	double usual_share;
	/* It is no larger than in the past. */
	bool is_usual;
	/* For a wait that has grown with the busy time, and not in share: by what factor. */
	double times_usual;
	/* For CAUSE_OTHER_CGROUP, a path in the evidence. NULL for cgroups that are not named. */
	const char *cgroup;
	/* The IPC for CAUSE_PIPELINE, and the CPUs in use for CAUSE_MORE_WORK. */
	double level;
	double usual_level;
	/* For CAUSE_IO, CAUSE_LOCK and CAUSE_MEMORY. */
	struct blocked_function blocked;
	/* The same: the running time that the kernel has added for those waits. It is not in ns. */
	double kernel_ns;
	/* For CAUSE_LOCK: ns is running time in Go's locks, and no thread was blocked. */
	bool is_in_go;
};

struct findings {
	/* Largest first. */
	struct finding items[FINDINGS_MAX];
	size_t count;
	struct grown_function grown;
	/* The part of the past with which the functions were compared. */
	struct time_window compared;
	/* Misses for each instruction, over what is usual, if that has risen. Otherwise 0. */
	double misses_ratio;
	struct suspect suspects[SUSPECTS_MAX];
};

/* findings must be zeroed. It may ask for more evidence, and add notes. */
void findings_init(struct findings *findings, struct evidence *evidence);
void findings_deinit(struct findings *findings);

/* The CPUs' worth of time in a state, in the past. NAN if that is not known. */
double findings_usual_rate(const struct evidence *evidence, enum task_state state);
