/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CPUID: adds the PMU to what QEMU says of the processor, and answers the model's own leaves. */
#include "qemu/osdep.h"

#include "pmu.h"

#include "hooks.h"
#include "msr-log.h"

enum {
	LEAF_FEATURES = 0x1,
	LEAF_MORE_FEATURES = 0x7,
	LEAF_INTEL_PMU = 0xa,
	LEAF_CORE_TYPE = 0x1a,
	LEAF_ARCH_LBR = 0x1c,
};

#define LEAF_LAST_EXTENDED 0x80000000
#define LEAF_EXTENDED_FEATURES 0x80000001
#define LEAF_IBS 0x8000001b
#define LEAF_AMD_PMU 0x80000022

#define FEATURE_HYBRID BIT(15)
#define FEATURE_ARCH_LBR BIT(19)
#define PMU_NO_ANY_THREAD BIT(15)
#define CORE_TYPE_ATOM 0x20000001
#define CORE_TYPE_CORE 0x40000001

#define LBR_DEEP_C_STATE_RESETS BIT(30)
/* Filters by mode and by type, and call stacks. */
#define LBR_ALL_FILTERS 0x7
/* Mispredictions, cycles and types. */
#define LBR_ALL_FIELDS 0x7

/* All that Zen 3 has, such as a count of operations and a period of 27 bits. */
#define IBS_ZEN3_FEATURES 0x3ff
#define IBS_ZEN4_EXTENSIONS BIT(11)

/* PerfMonV2, LbrExtV2, and freezing the LBR at an interrupt. */
#define AMD_PMU_ZEN4_FEATURES 0x7

struct answer {
	uint32_t eax, ebx, ecx, edx;
};

static struct answer describe_intel_pmu(const struct model *model)
{
	struct answer answer = {
		.eax = model->version | model->n_counters << 8 | model->width << 16 |
		       model->n_architectural_events << 24,
		.edx = model->n_fixed | model->width << 5,
	};

	if (model->version >= 5) {
		answer.ecx = MAKE_64BIT_MASK(0, model->n_fixed);
		answer.edx |= PMU_NO_ANY_THREAD;
	}
	return answer;
}

static void amend_intel(const struct pmu *pmu, uint32_t leaf, uint32_t subleaf,
                        struct answer *answer)
{
	const struct model *model = pmu->model;
	const bool arch_lbr = model->lbr.kind == LBR_ARCH;

	if (leaf == LEAF_FEATURES) {
		answer->ecx |= CPUID_EXT_DTES64 | CPUID_EXT_PDCM;
		answer->edx |= CPUID_DTS;
	} else if (leaf == LEAF_MORE_FEATURES && subleaf == 0) {
		answer->edx |=
			(arch_lbr ? FEATURE_ARCH_LBR : 0) | (model->hybrid ? FEATURE_HYBRID : 0);
	} else if (leaf == LEAF_INTEL_PMU) {
		*answer = describe_intel_pmu(model);
	} else if (leaf == LEAF_CORE_TYPE && model->hybrid) {
		answer->eax = pmu_is_atom(pmu) ? CORE_TYPE_ATOM : CORE_TYPE_CORE;
	} else if (leaf == LEAF_ARCH_LBR && arch_lbr) {
		/* Bit n of EAX offers a depth of 8 * (n + 1). */
		*answer = (struct answer){ .eax = LBR_DEEP_C_STATE_RESETS |
			                          BIT(model->lbr.depth / 8 - 1),
			                   .ebx = LBR_ALL_FILTERS,
			                   .ecx = LBR_ALL_FIELDS };
	}
}

static void amend_amd(const struct pmu *pmu, uint32_t leaf, struct answer *answer)
{
	const struct model *model = pmu->model;

	/* Past its own last leaf, QEMU repeats another one, as Intel does. AMD gives zeros. */
	if (leaf > pmu->env->cpuid_xlevel)
		*answer = (struct answer){};

	if (leaf == LEAF_LAST_EXTENDED)
		answer->eax = MAX(answer->eax, LEAF_AMD_PMU);
	else if (leaf == LEAF_EXTENDED_FEATURES)
		answer->ecx |= CPUID_EXT3_PERFCORE | CPUID_EXT3_IBS;
	else if (leaf == LEAF_IBS)
		answer->eax = IBS_ZEN3_FEATURES | (model->has_zen4_ibs ? IBS_ZEN4_EXTENSIONS : 0);
	else if (leaf == LEAF_AMD_PMU && model->version >= 2)
		*answer = (struct answer){ .eax = AMD_PMU_ZEN4_FEATURES,
			                   .ebx = model->n_counters | model->lbr.depth << 4 };
}

static struct answer answer_leaf(const struct pmu *pmu, uint32_t leaf, uint32_t subleaf)
{
	struct answer answer;

	if (leaf == PMU_LEAF_POP_WRITE) {
		const struct msr_access write = msr_log_take();

		return (struct answer){ .eax = write.number,
			                .ecx = write.value,
			                .edx = write.value >> 32 };
	}
	if (leaf == PMU_LEAF_ACCESS_COUNTS)
		return (struct answer){ .eax = qatomic_read(&msr_log_counts.rdpmc),
			                .ebx = qatomic_read(&msr_log_counts.wrmsr),
			                .ecx = qatomic_read(&msr_log_counts.rdmsr) };

	cpu_x86_cpuid(pmu->env, leaf, subleaf, &answer.eax, &answer.ebx, &answer.ecx, &answer.edx);
	if (pmu->model->vendor == VENDOR_AMD)
		amend_amd(pmu, leaf, &answer);
	else
		amend_intel(pmu, leaf, subleaf, &answer);
	return answer;
}

/* Returns whether the leaf is one of those that plant a bottleneck. */
static bool plant(struct pmu *pmu)
{
	const target_ulong *regs = pmu->env->regs;
	const uint32_t leaf = regs[R_EAX];
	struct planted *planted = &pmu->planted;

	if (leaf < PMU_LEAF_PLANT_RATE || leaf > PMU_LEAF_UNPLANT)
		return false;

	/* The instructions so far are counted at the old rates. */
	counters_advance(pmu, pmu->env->eip);
	if (leaf == PMU_LEAF_PLANT_RATE && planted->n_rates < ARRAY_SIZE(planted->rates))
		planted->rates[planted->n_rates++] = (struct planted_rate){ .phase = regs[R_EDX],
			                                                    .select = regs[R_ECX],
			                                                    .rate = regs[R_EBX] };
	else if (leaf == PMU_LEAF_PLANT_METRICS)
		planted->metrics = deposit64(regs[R_ECX], 32, 32, regs[R_EDX]);
	else if (leaf == PMU_LEAF_ENTER_PHASE)
		planted->phase = regs[R_ECX];
	else if (leaf == PMU_LEAF_UNPLANT)
		*planted = (struct planted){};
	pmu_reconfigure(pmu);
	return true;
}

bool pmu_cpuid(CPUX86State *env)
{
	struct pmu *pmu = pmu_get(env);

	if (!pmu)
		return false;
	if (plant(pmu))
		return true;

	const struct answer answer = answer_leaf(pmu, env->regs[R_EAX], env->regs[R_ECX]);

	env->regs[R_EAX] = answer.eax;
	env->regs[R_EBX] = answer.ebx;
	env->regs[R_ECX] = answer.ecx;
	env->regs[R_EDX] = answer.edx;
	return true;
}
