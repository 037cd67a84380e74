/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The instructions that reach the PMU's registers: RDMSR, WRMSR and RDPMC. */
#include "qemu/osdep.h"

#include "pmu.h"

#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "hooks.h"
#include "msr-log.h"
#include "tcg/helper-tcg.h"

static bool access_msr(struct pmu *pmu, struct msr_access *msr)
{
	counters_advance(pmu, pmu->env->eip);
	return counters_msr(pmu, msr) || pebs_msr(pmu, msr) || lbr_msr(pmu, msr) ||
	       ibs_msr(pmu, msr);
}

static void set_edx_eax(CPUX86State *env, uint64_t value)
{
	env->regs[R_EAX] = (uint32_t)value;
	env->regs[R_EDX] = value >> 32;
}

bool pmu_rdmsr(CPUX86State *env)
{
	struct pmu *pmu = pmu_get(env);
	struct msr_access msr = { .number = env->regs[R_ECX] };

	if (!pmu || !access_msr(pmu, &msr))
		return false;
	set_edx_eax(env, msr.value);
	qatomic_inc(&msr_log_counts.rdmsr);
	return true;
}

bool pmu_wrmsr(CPUX86State *env)
{
	struct pmu *pmu = pmu_get(env);
	struct msr_access msr = { .number = env->regs[R_ECX],
		                  .write = true,
		                  .value = deposit64(env->regs[R_EAX], 32, 32, env->regs[R_EDX]) };

	if (!pmu || !access_msr(pmu, &msr))
		return false;
	pmu_reconfigure(pmu);
	qatomic_inc(&msr_log_counts.wrmsr);
	return true;
}

void helper_pmu_rdpmc(CPUX86State *env)
{
	struct pmu *pmu = pmu_get(env);

	if (!pmu || (pmu_mode(pmu) == MODE_USER && !(env->cr[4] & CR4_PCE_MASK)))
		raise_exception_ra(env, EXCP0D_GPF, GETPC());

	struct msr_access msr = { .number = counters_rdpmc_msr(pmu, env->regs[R_ECX]) };

	if (!access_msr(pmu, &msr))
		raise_exception_ra(env, EXCP0D_GPF, GETPC());
	set_edx_eax(env, msr.value);
	qatomic_inc(&msr_log_counts.rdpmc);
}
