/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The terms in which translated code tells the model of the instructions that the guest retires. */
#pragma once

/* The index of CPUX86State's pmu_instructions, which translated code counts by itself. */
enum mode {
	MODE_KERNEL,
	MODE_USER,
	N_MODES
};

/* The taken ones are numbered as in an architectural LBR entry. */
enum branch_type {
	BRANCH_CONDITIONAL,
	BRANCH_INDIRECT_JUMP,
	BRANCH_JUMP,
	BRANCH_INDIRECT_CALL,
	BRANCH_CALL,
	BRANCH_RETURN,
	BRANCH_NOT_TAKEN,
};

enum access_type {
	ACCESS_LOAD,
	ACCESS_STORE,
	/* An atomic load and store. */
	ACCESS_LOCKED,
};

/*
 * A call for each load and store slows the guest, so none is generated until the guest first
 * samples them.
 */
extern bool pmu_reports_accesses;
