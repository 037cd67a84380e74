/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hands each branch, load and store of the guest to the parts of the PMU. */
#include "qemu/osdep.h"

#include "pmu.h"

#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "qemu/main-loop.h"

bool pmu_reports_accesses;

/* While any CPU samples loads or stores, all run their caches, since they share lines. */
static int n_sampling_accesses;

struct pmu *pmu_get(CPUX86State *env)
{
	const struct model *model = env->pmu ? NULL : model_find(env->cpuid_version);

	if (model) {
		struct pmu *pmu = g_new0(struct pmu, 1);

		pmu->env = env;
		pmu->model = model;
		pmu->random_state = env_cpu(env)->cpu_index;
		ibs_init(&pmu->ibs);
		env->pmu = pmu;
	}
	return env->pmu;
}

void pmu_reconfigure(struct pmu *pmu)
{
	const bool samples_accesses = counters_reconfigure(pmu) || ibs_is_enabled(&pmu->ibs);

	pmu->watches_branches = pmu->lbr.enabled ||
	                        counters_running(&pmu->counters, EVENT_BRANCHES) ||
	                        counters_running(&pmu->counters, EVENT_BRANCH_MISSES);
	if (samples_accesses == pmu->samples_accesses)
		return;
	pmu->samples_accesses = samples_accesses;
	qatomic_add(&n_sampling_accesses, samples_accesses ? 1 : -1);

	/* The code that was translated so far reports no accesses. */
	if (!qatomic_xchg(&pmu_reports_accesses, true))
		tb_flush(env_cpu(pmu->env));
}

/*
 * Under -icount, QEMU lets only the last instruction of a block read the clock or raise an
 * interrupt, since it charges for a block as a whole. The model accepts being a few instructions
 * off, and lifts that rule. Returns the value to put back.
 */
static uint32_t allow_io(CPUState *cpu)
{
	const uint32_t before = cpu->can_do_io;

	cpu->can_do_io = true;
	return before;
}

/* The guest takes it at the end of the current block of instructions. */
void pmu_raise_nmi(struct pmu *pmu)
{
	CPUState *cpu = env_cpu(pmu->env);
	const uint32_t could_do_io = allow_io(cpu);

	qemu_mutex_lock_iothread();
	cpu_interrupt(cpu, CPU_INTERRUPT_NMI);
	qemu_mutex_unlock_iothread();
	cpu->can_do_io = could_do_io;
}

uint64_t pmu_timestamp(struct pmu *pmu)
{
	CPUState *cpu = env_cpu(pmu->env);
	const uint32_t could_do_io = allow_io(cpu);
	const uint64_t tsc = cpu_get_tsc(pmu->env) + pmu->env->tsc_offset;

	cpu->can_do_io = could_do_io;
	return tsc;
}

unsigned pmu_random(struct pmu *pmu, unsigned limit)
{
	/* Knuth's linear congruential generator, whose high bits are the good ones. */
	pmu->random_state = pmu->random_state * 6364136223846793005u + 1442695040888963407u;
	return (pmu->random_state >> 32) % limit;
}

static __attribute__((noinline)) void report_branch(struct pmu *pmu, uint64_t from, uint64_t to,
                                                    enum branch_type type)
{
	struct branch branch = { from, to, type };

	branch.mispredicted = predictor_misses(&pmu->predictor, &branch);
	if (pmu->lbr.enabled && type != BRANCH_NOT_TAKEN)
		lbr_record(pmu, &branch);

	counters_count(pmu, EVENT_BRANCHES, from, NULL);
	if (branch.mispredicted)
		counters_count(pmu, EVENT_BRANCH_MISSES, from, NULL);
	if (pmu_instructions(pmu) >= pmu->counters.next_overflow)
		counters_advance(pmu, from);
	if (pmu_instructions(pmu) >= pmu->ibs.tagged_instruction)
		ibs_sample(pmu, from, NULL);
}

/* The hottest function in QEMU, so it decides quickly that most branches are of no interest. */
void helper_pmu_branch(CPUX86State *env, target_ulong from, target_ulong to, uint32_t type)
{
	struct pmu *pmu = env->pmu;
	const uint64_t now = env->pmu_instructions[MODE_KERNEL] + env->pmu_instructions[MODE_USER];

	if (pmu && (pmu->watches_branches || now >= pmu->counters.next_overflow ||
	            now >= pmu->ibs.tagged_instruction))
		report_branch(pmu, from, to, type);
}

void helper_pmu_access(CPUX86State *env, target_ulong ip, target_ulong address, uint32_t type)
{
	struct pmu *pmu = env->pmu;
	struct access access = { address, type };

	if (!pmu || qatomic_read(&n_sampling_accesses) == 0 || !caches_serve(pmu, &access))
		return;

	if (type != ACCESS_STORE) {
		counters_count(pmu, EVENT_LOADS, ip, &access);
		if (pebs_is_slow_load(pmu, &access))
			counters_count(pmu, EVENT_SLOW_LOADS, ip, &access);
	}
	if (type != ACCESS_LOAD)
		counters_count(pmu, EVENT_STORES, ip, &access);
	if (pmu_instructions(pmu) >= pmu->ibs.tagged_instruction)
		ibs_sample(pmu, ip, &access);
}
