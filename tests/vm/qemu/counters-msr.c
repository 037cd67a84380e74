/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers of the counters, as each vendor lays them out. */
#include "qemu/osdep.h"

#include "pmu.h"

#include "msr-log.h"

enum {
	INTEL_PMC0 = 0xc1,
	INTEL_PERFEVTSEL0 = 0x186,
	INTEL_OFFCORE_RSP_0 = 0x1a6,
	INTEL_OFFCORE_RSP_1 = 0x1a7,
	INTEL_FIXED_CTR0 = 0x309,
	INTEL_PERF_METRICS = 0x329,
	INTEL_PERF_CAPABILITIES = 0x345,
	INTEL_FIXED_CTR_CTRL = 0x38d,
	INTEL_GLOBAL_STATUS = 0x38e,
	INTEL_GLOBAL_CTRL = 0x38f,
	INTEL_GLOBAL_STATUS_RESET = 0x390,
	INTEL_PEBS_FRONTEND = 0x3f7,
	/* The same counters as INTEL_PMC0, but all their bits can be written. */
	INTEL_A_PMC0 = 0x4c1,
};

#define AMD_GLOBAL_STATUS 0xc0000300
#define AMD_GLOBAL_CTL 0xc0000301
#define AMD_GLOBAL_STATUS_CLR 0xc0000302
/* Selects and counters alternate. */
#define AMD_PERF_CTL0 0xc0010200
#define AMD_PERF_CTR0 0xc0010201

/* A fixed counter's bits in INTEL_FIXED_CTR_CTRL, after a shift by four for each counter. */
#define FIXED_KERNEL BIT_ULL(0)
#define FIXED_USER BIT_ULL(1)
#define FIXED_INTERRUPT BIT_ULL(3)
#define FIXED_ADAPTIVE_PEBS BIT_ULL(32)

#define RDPMC_METRICS BIT(29)
#define RDPMC_FIXED BIT(30)

/*
 * Top-down, in 255ths of the slots, from the low byte: retiring 40%, bad speculation 10%, front end
 * 20% and back end 30%. The high four bytes are a part of each, for the second level.
 */
#define TOPDOWN_METRICS UINT64_C(0x302010104c331a66)

static bool access_value(struct pmu *pmu, struct msr_access *msr, int number)
{
	msr->value &= counter_max(pmu->model);
	return msr_plain(msr, &pmu->counters.all[number].value);
}

static bool access_select(struct pmu *pmu, struct msr_access *msr, int number)
{
	if (msr->write && msr->value & SELECT_ENABLE)
		msr_log_add(INTEL_PERFEVTSEL0, msr->value);
	return msr_plain(msr, &pmu->counters.all[number].select);
}

static bool reset_status(struct counters *counters, struct msr_access *msr)
{
	if (msr->write)
		counters->global_status &= ~msr->value;
	return msr_constant(msr, 0);
}

static bool access_fixed_control(struct counters *counters, struct msr_access *msr)
{
	static const uint64_t codes[N_FIXED_COUNTERS] = {
		CODE_INSTRUCTIONS,
		INTEL_CODE_CYCLES,
		INTEL_CODE_REFERENCE_CYCLES,
		INTEL_CODE_SLOTS,
	};

	msr_logged(msr, &counters->fixed_control);
	for (int i = 0; i < N_FIXED_COUNTERS; i++) {
		const uint64_t field = counters->fixed_control >> 4 * i;

		counters->all[FIRST_FIXED_COUNTER + i].select =
			codes[i] | SELECT_ENABLE | (field & FIXED_KERNEL ? SELECT_KERNEL : 0) |
			(field & FIXED_USER ? SELECT_USER : 0) |
			(field & FIXED_INTERRUPT ? SELECT_INTERRUPT : 0) |
			(field & FIXED_ADAPTIVE_PEBS ? SELECT_ADAPTIVE_PEBS : 0);
	}
	return true;
}

/* Every counter answers, since a hybrid processor's big cores have more than CPUID says. */
static bool intel_msr(struct pmu *pmu, struct msr_access *msr)
{
	struct counters *counters = &pmu->counters;
	int i;

	if ((i = msr_index(msr, INTEL_PERFEVTSEL0, N_GENERAL_COUNTERS, 1)) >= 0)
		return access_select(pmu, msr, i);
	if ((i = msr_index(msr, INTEL_A_PMC0, N_GENERAL_COUNTERS, 1)) >= 0)
		return access_value(pmu, msr, i);
	if ((i = msr_index(msr, INTEL_FIXED_CTR0, N_FIXED_COUNTERS, 1)) >= 0)
		return access_value(pmu, msr, FIRST_FIXED_COUNTER + i);
	if ((i = msr_index(msr, INTEL_PMC0, N_GENERAL_COUNTERS, 1)) >= 0) {
		msr->value = sextract64(msr->value, 0, 32);
		return access_value(pmu, msr, i);
	}

	switch (msr->number) {
	case INTEL_OFFCORE_RSP_0:
	case INTEL_OFFCORE_RSP_1:
		if (msr->write)
			msr_log_add(INTEL_OFFCORE_RSP_0, msr->value);
		return msr_plain(msr,
		                 &counters->offcore_response[msr->number - INTEL_OFFCORE_RSP_0]);
	case INTEL_PEBS_FRONTEND:
		return msr_logged(msr, &counters->frontend);
	case INTEL_PERF_METRICS:
		return msr_constant(msr, pmu->planted.metrics ?: TOPDOWN_METRICS);
	case INTEL_PERF_CAPABILITIES:
		return msr_constant(msr, pmu->model->capabilities);
	case INTEL_FIXED_CTR_CTRL:
		return access_fixed_control(counters, msr);
	case INTEL_GLOBAL_STATUS:
		return msr_constant(msr, counters->global_status);
	case INTEL_GLOBAL_CTRL:
		return msr_plain(msr, &counters->global_control);
	case INTEL_GLOBAL_STATUS_RESET:
		return reset_status(counters, msr);
	default:
		return false;
	}
}

static bool amd_msr(struct pmu *pmu, struct msr_access *msr)
{
	struct counters *counters = &pmu->counters;
	int i;

	if ((i = msr_index(msr, AMD_PERF_CTL0, pmu->model->n_counters, 2)) >= 0)
		return access_select(pmu, msr, i);
	if ((i = msr_index(msr, AMD_PERF_CTR0, pmu->model->n_counters, 2)) >= 0)
		return access_value(pmu, msr, i);
	if (pmu->model->version < 2)
		return false;

	switch (msr->number) {
	case AMD_GLOBAL_STATUS:
		return msr_constant(msr, counters->global_status);
	case AMD_GLOBAL_CTL:
		return msr_plain(msr, &counters->global_control);
	case AMD_GLOBAL_STATUS_CLR:
		return reset_status(counters, msr);
	default:
		return false;
	}
}

bool counters_msr(struct pmu *pmu, struct msr_access *msr)
{
	return pmu->model->vendor == VENDOR_AMD ? amd_msr(pmu, msr) : intel_msr(pmu, msr);
}

uint32_t counters_rdpmc_msr(const struct pmu *pmu, uint32_t index)
{
	const uint32_t number = index % N_GENERAL_COUNTERS;

	if (pmu->model->vendor == VENDOR_AMD)
		return AMD_PERF_CTR0 + 2 * number;
	if (index & RDPMC_METRICS)
		return INTEL_PERF_METRICS;
	return (index & RDPMC_FIXED ? INTEL_FIXED_CTR0 : INTEL_A_PMC0) + number;
}
