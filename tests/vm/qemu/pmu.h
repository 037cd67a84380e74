/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A model of x86 PMUs for QEMU's software emulation, on which Linux's own drivers run unchanged.
 * It is compiled into QEMU for the tests, and is never shipped.
 *
 * Instructions, branches, loads and stores are the guest's real ones. A small predictor says which
 * branches miss (branches.c), and small caches say where data came from (caches.c). Counters,
 * PEBS, LBR and IBS report those in each vendor's registers. Time is not modelled: an instruction
 * takes CYCLES_PER_INSTRUCTION, whatever it waits for.
 *
 * Each virtual CPU has a struct pmu, which only that CPU's thread touches.
 */
#pragma once

#include "branches.h"
#include "caches.h"
#include "counters.h"
#include "cpu.h"
#include "ibs.h"
#include "lbr.h"
#include "models.h"
#include "pebs.h"

enum {
	CYCLES_PER_INSTRUCTION = 2
};

struct pmu {
	CPUX86State *env;
	const struct model *model;
	struct counters counters;
	struct planted planted;
	struct pebs pebs;
	struct lbr lbr;
	struct ibs ibs;
	struct predictor predictor;
	struct caches caches;
	bool watches_branches, samples_accesses;
	uint64_t random_state;
};

/* Makes the CPU's PMU at its first use. Returns NULL if the processor is not one of the models. */
struct pmu *pmu_get(CPUX86State *env);

/* To be called when a register was written. */
void pmu_reconfigure(struct pmu *pmu);

void pmu_raise_nmi(struct pmu *pmu);
uint64_t pmu_timestamp(struct pmu *pmu);

/* A number below the limit. The sequence is the same at every boot. */
unsigned pmu_random(struct pmu *pmu, unsigned limit);

static inline enum mode pmu_mode(const struct pmu *pmu)
{
	return pmu->env->hflags & HF_CPL_MASK ? MODE_USER : MODE_KERNEL;
}

/* The instructions so far, with the one that is running. */
static inline uint64_t pmu_instructions(const struct pmu *pmu)
{
	return pmu->env->pmu_instructions[MODE_KERNEL] + pmu->env->pmu_instructions[MODE_USER];
}

static inline bool pmu_is_atom(const struct pmu *pmu)
{
	return pmu->model->hybrid && env_cpu(pmu->env)->cpu_index % 2 == 1;
}
