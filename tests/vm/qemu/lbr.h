/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The last branch records: a short history of taken branches, or a stack of calls. */
#pragma once

#include "branches.h"
#include "msr.h"

struct pmu;

enum {
	MAX_LBR_DEPTH = 32
};

/* As the guest reads it. */
struct lbr_entry {
	uint64_t from, to, info;
};

struct lbr {
	/* A ring for every kind of LBR, whatever order its MSRs show. */
	struct lbr_entry entries[MAX_LBR_DEPTH];
	uint64_t newest;
	/* Which branches are recorded: LBR_SELECT, or the architectural LBR_CTL. */
	uint64_t filter;
	uint64_t debug_control, amd_debug_extension;
	bool enabled;
	/* The count of instructions at the last branch recorded. */
	uint64_t recorded_at;
};

/* For a taken branch, while `enabled` is set. */
void lbr_record(struct pmu *pmu, const struct branch *branch);

/* At a performance interrupt: stops the recording, if the guest asked for that. */
void lbr_freeze(struct pmu *pmu);

/* The newest entry's age is 0. */
struct lbr_entry *lbr_entry_by_age(struct pmu *pmu, unsigned age);

bool lbr_msr(struct pmu *pmu, struct msr_access *msr);
