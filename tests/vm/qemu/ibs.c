/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The layouts are those of Linux's arch/x86/include/asm/amd-ibs.h. An instruction is one
 * operation. Fetch sampling is not modelled, nor what IBS says of a branch.
 */
#include "qemu/osdep.h"

#include "pmu.h"

#include "hooks.h"
#include "hw/i386/apic_internal.h"
#include "msr-log.h"

#define IBS_OP_CTL 0xc0011033
#define IBS_OP_RIP 0xc0011034
#define IBS_OP_DATA2 0xc0011036
#define IBS_OP_DATA3 0xc0011037
#define IBS_DC_LINEAR_ADDRESS 0xc0011038
#define IBS_CTL 0xc001103a

/* IBS_CTL says that IBS interrupts through the first of the APIC's extended entries. */
#define CTL_LVT_OFFSET_VALID BIT_ULL(8)
#define APIC_EXTENDED_LVT_0 0x500

/* The low field of the period counts in sixteens, and the high one stands in its own place. */
#define OP_PERIOD_LOW MAKE_64BIT_MASK(0, 16)
#define OP_PERIOD_HIGH MAKE_64BIT_MASK(20, 7)
#define OP_L3_MISS_ONLY BIT_ULL(16)
#define OP_ENABLE BIT_ULL(17)
#define OP_VALID BIT_ULL(18)
#define OP_COUNTS_OPERATIONS BIT_ULL(19)
#define OP_COUNT_SHIFT 32
#define OP_COUNT_BITS 27

#define DATA2_REMOTE_NODE BIT_ULL(4)
/* Clear if the line that was hit in another cache was modified. */
#define DATA2_NOT_MODIFIED BIT_ULL(5)

#define DATA3_LOAD BIT_ULL(0)
#define DATA3_STORE BIT_ULL(1)
#define DATA3_L1_TLB_MISS BIT_ULL(2)
#define DATA3_L2_TLB_MISS BIT_ULL(3)
#define DATA3_L1_MISS BIT_ULL(7)
#define DATA3_LOCKED BIT_ULL(15)
#define DATA3_ADDRESS_VALID BIT_ULL(17)
#define DATA3_L2_MISS BIT_ULL(20)
#define DATA3_MISS_LATENCY_SHIFT 32

/* The data sources in IBS_OP_DATA2. */
enum {
	ZEN3_LOCAL_CACHE = 2,
	ZEN3_REMOTE_CACHE = 4
};
enum {
	ZEN4_LOCAL_CACHE = 1,
	ZEN4_FAR_CACHE = 5
};
enum {
	ANY_DRAM = 3
};

/*
 * The guest takes an NMI only between blocks of instructions, so in a loop the count always starts
 * again at the same place. Lest that favour some instructions, the tag falls at random within this
 * part of the period, as often early as late.
 */
enum {
	SPREADS_PER_PERIOD = 4
};

void ibs_init(struct ibs *ibs)
{
	*ibs = (struct ibs){ .tagged_instruction = UINT64_MAX, .lvt = APIC_LVT_MASKED };
}

bool ibs_is_enabled(const struct ibs *ibs)
{
	return ibs->control & OP_ENABLE;
}

static bool is_counting(const struct ibs *ibs)
{
	return ibs_is_enabled(ibs) && !(ibs->control & OP_VALID);
}

static uint64_t period(const struct ibs *ibs)
{
	return (ibs->control & OP_PERIOD_LOW) << 4 | (ibs->control & OP_PERIOD_HIGH);
}

static unsigned counts_per_instruction(const struct ibs *ibs)
{
	return ibs->control & OP_COUNTS_OPERATIONS ? 1 : CYCLES_PER_INSTRUCTION;
}

static uint64_t current_count(const struct pmu *pmu)
{
	const struct ibs *ibs = &pmu->ibs;
	const uint64_t written = extract64(ibs->control, OP_COUNT_SHIFT, OP_COUNT_BITS);
	const uint64_t since =
		(pmu_instructions(pmu) - ibs->started_at) * counts_per_instruction(ibs);

	return is_counting(ibs) ? MIN(written + since, period(ibs)) : written;
}

static uint64_t with_count(uint64_t control, uint64_t count)
{
	return deposit64(control, OP_COUNT_SHIFT, OP_COUNT_BITS, count);
}

static void set_control(struct pmu *pmu, uint64_t control)
{
	struct ibs *ibs = &pmu->ibs;

	ibs->control = control;
	ibs->started_at = pmu_instructions(pmu);
	ibs->tagged_instruction = UINT64_MAX;
	if (!is_counting(ibs))
		return;

	const uint64_t left = (period(ibs) - current_count(pmu)) / counts_per_instruction(ibs);
	const unsigned spread = left / SPREADS_PER_PERIOD + 1;

	ibs->tagged_instruction = ibs->started_at + 1 + left - spread / 2 + pmu_random(pmu, spread);
}

static uint64_t encode_data2(const struct model *model, const struct access *access)
{
	const uint64_t local = model->has_zen4_ibs ? ZEN4_LOCAL_CACHE : ZEN3_LOCAL_CACHE;
	const uint64_t remote = model->has_zen4_ibs ? ZEN4_FAR_CACHE : ZEN3_REMOTE_CACHE;
	/* Zen 3 has an erratum here, for which Linux ignores the bit. */
	const uint64_t not_modified = model->has_zen4_ibs ? DATA2_NOT_MODIFIED : 0;

	/* It is defined only for a load that missed the L2. */
	if (access->type == ACCESS_STORE)
		return 0;

	switch (access->source) {
	case SOURCE_L3:
		return local | not_modified;
	case SOURCE_HITM:
		return local;
	case SOURCE_DRAM:
		return ANY_DRAM;
	case SOURCE_REMOTE_HITM:
		return remote | DATA2_REMOTE_NODE;
	case SOURCE_REMOTE_DRAM:
		return ANY_DRAM | DATA2_REMOTE_NODE;
	default:
		return 0;
	}
}

static uint64_t encode_data3(const struct access *access)
{
	static const uint64_t operations[] = {
		[ACCESS_LOAD] = DATA3_LOAD,
		[ACCESS_STORE] = DATA3_STORE,
		[ACCESS_LOCKED] = DATA3_LOAD | DATA3_STORE | DATA3_LOCKED,
	};
	uint64_t data = operations[access->type] | DATA3_ADDRESS_VALID;

	if (access->missed_tlb)
		data |= DATA3_L1_TLB_MISS | DATA3_L2_TLB_MISS;
	if (access->source == SOURCE_L1)
		return data;

	data |= DATA3_L1_MISS | (access->source == SOURCE_L2 ? 0 : DATA3_L2_MISS);
	if (data & DATA3_LOAD)
		data |= (uint64_t)data_source_latency(access->source) << DATA3_MISS_LATENCY_SHIFT;
	return data;
}

void ibs_sample(struct pmu *pmu, uint64_t ip, const struct access *access)
{
	struct ibs *ibs = &pmu->ibs;

	/* The tagged instruction was an earlier one, which did not touch memory. */
	if (pmu_instructions(pmu) > ibs->tagged_instruction)
		access = NULL;

	if (ibs->control & OP_L3_MISS_ONLY && !(access && access->source >= SOURCE_DRAM)) {
		set_control(pmu, with_count(ibs->control, 0));
		return;
	}

	ibs->rip = ip;
	ibs->data2 = access ? encode_data2(pmu->model, access) : 0;
	ibs->data3 = access ? encode_data3(access) : 0;
	ibs->address = access ? access->address : 0;
	set_control(pmu, with_count(ibs->control, 0) | OP_VALID);
	if (!(ibs->lvt & APIC_LVT_MASKED))
		pmu_raise_nmi(pmu);
}

static bool access_control(struct pmu *pmu, struct msr_access *msr)
{
	if (!msr->write)
		return msr_constant(msr, with_count(pmu->ibs.control, current_count(pmu)));

	/* The period is left out, since it changes with every sample. */
	if (msr->value & OP_ENABLE)
		msr_log_add(IBS_OP_CTL,
		            msr->value & (OP_ENABLE | OP_L3_MISS_ONLY | OP_COUNTS_OPERATIONS));
	set_control(pmu, msr->value);
	return true;
}

/* The driver reads a few more, which read as 0, like any MSR that QEMU does not know. */
bool ibs_msr(struct pmu *pmu, struct msr_access *msr)
{
	if (pmu->model->vendor != VENDOR_AMD)
		return false;

	switch (msr->number) {
	case IBS_OP_CTL:
		return access_control(pmu, msr);
	case IBS_OP_RIP:
		return msr_plain(msr, &pmu->ibs.rip);
	case IBS_OP_DATA2:
		return msr_plain(msr, &pmu->ibs.data2);
	case IBS_OP_DATA3:
		return msr_plain(msr, &pmu->ibs.data3);
	case IBS_DC_LINEAR_ADDRESS:
		return msr_plain(msr, &pmu->ibs.address);
	case IBS_CTL:
		return msr_constant(msr, CTL_LVT_OFFSET_VALID);
	default:
		return false;
	}
}

/* The APIC register at that offset if it is IBS's, or NULL. */
static uint32_t *find_lvt(hwaddr offset)
{
	struct pmu *pmu =
		offset == APIC_EXTENDED_LVT_0 && current_cpu ? pmu_get(current_cpu->env_ptr) : NULL;

	return pmu && pmu->model->vendor == VENDOR_AMD ? &pmu->ibs.lvt : NULL;
}

bool pmu_apic_read(hwaddr offset, uint32_t *value)
{
	const uint32_t *lvt = find_lvt(offset);

	if (lvt)
		*value = *lvt;
	return lvt;
}

bool pmu_apic_write(hwaddr offset, uint32_t value)
{
	uint32_t *lvt = find_lvt(offset);

	if (lvt)
		*lvt = value;
	return lvt;
}
