/*
 * Tests in the kernel whether one group of events fits one core PMU. The group is opened on the
 * calling thread, so that no other task's counts are disturbed. The kernel opens any group that
 * would fit an empty PMU, so only running the group shows whether pinned events hold the counters
 * that it needs.
 */
#pragma once

#include "lib/event/pmu-set.h"

/* More than any PMU has counters. */
enum {
	GROUP_PROBE_MEMBERS_MAX = 32
};

enum group_result {
	/* This process is not permitted to open the events, or cannot move to that PMU's CPUs. */
	GROUP_UNKNOWN,
	/* The members whose place is MEMBER_FITS were on the PMU together. */
	GROUP_RAN,
	/* The group opened, but got no counters. */
	GROUP_STARVED,
};

enum member_place {
	MEMBER_FITS,
	/* It opens alone, but not beside those before it. */
	MEMBER_NO_ROOM,
	/* It does not even open alone. */
	MEMBER_REFUSED,
};

struct probe_member {
	/* The part of the event that counts on the probed PMU (see struct pmud_event). */
	const struct pmud_event *event;
	enum member_place place;
	/* The negative errno if the member could not be opened in the group, or 0. */
	int code;
	uint64_t value;
};

struct group_probe {
	struct probe_member members[GROUP_PROBE_MEMBERS_MAX];
	size_t count;
	enum group_result result;
};

/*
 * Opens the group and runs it briefly. If work is not NULL, it is called meanwhile, and each
 * member's value is its count over that call.
 */
void group_probe_run(struct group_probe *probe, const struct pmu_set *pmus, const struct pmu *pmu,
                     void (*work)(void));

/*
 * Opens the group and never enables it, so it takes no counter from anyone. The driver still checks
 * which members fit together. The result is GROUP_STARVED if the NMI watchdog is on and the group
 * leaves no counter for the watchdog. Other pinned events cannot be detected this way.
 */
void group_probe_open(struct group_probe *probe, const struct pmu_set *pmus, const struct pmu *pmu);
