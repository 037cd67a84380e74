/*
 * A trial run of one group on one core PMU, on the calling thread, so that no other task's counts
 * are disturbed. The kernel opens any group that would fit an empty PMU: only running it shows
 * whether others have pinned the counters that it needs.
 */
#pragma once

#include "lib/event/pmu-set.h"

/* More than any PMU has counters. */
enum {
	TRIAL_MEMBERS_MAX = 32
};

enum trial_result {
	/* This process may not count, or cannot get to that PMU's CPUs. */
	TRIAL_UNKNOWN,
	/* The members that are in it were on the PMU together. */
	TRIAL_RAN,
	TRIAL_STARVED,
};

enum trial_place {
	TRIAL_IN,
	/* It opens alone, but not beside those before it. */
	TRIAL_CROWDED_OUT,
	TRIAL_REFUSED,
};

struct trial_member {
	/* A part that counts on the PMU. */
	const struct pmud_event *event;
	enum trial_place place;
	/* Of one that was refused. */
	int code;
	uint64_t value;
};

struct trial {
	struct trial_member members[TRIAL_MEMBERS_MAX];
	size_t count;
	enum trial_result result;
};

/* work, which may be NULL, is what the group counts. */
void trial_run(struct trial *trial, const struct pmu_set *pmus, const struct pmu *pmu,
               void (*work)(void));

/*
 * Opens the group and never enables it, so it takes no counter from anyone. The driver still says
 * which members fit together. It is starved if it leaves no room for the NMI watchdog while that is
 * on; what else is pinned cannot be seen this way.
 */
void trial_open(struct trial *trial, const struct pmu_set *pmus, const struct pmu *pmu);

/* Runs a function on the CPUs of that PMU. False if this thread may use none of them. */
bool trial_on_cpus_of(const struct pmu_set *pmus, const struct pmu *pmu,
                      void (*run)(void *userdata), void *userdata);
