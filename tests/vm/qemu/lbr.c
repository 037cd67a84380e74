/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The layouts are those that Linux reads in arch/x86/events/intel/lbr.c and amd/lbr.c. */
#include "qemu/osdep.h"

#include "pmu.h"

#include "msr-log.h"

enum {
	INTEL_LBR_SELECT = 0x1c8,
	INTEL_LBR_TOS = 0x1c9,
	DEBUGCTL = 0x1d9,
	INTEL_ARCH_LBR_CTL = 0x14ce,
	INTEL_ARCH_LBR_DEPTH = 0x14cf,
};

#define AMD_LBR_SELECT 0xc000010e
#define AMD_DEBUG_EXTN_CFG 0xc000010f

#define DEBUGCTL_LBR BIT_ULL(0)
#define DEBUGCTL_FREEZE_LBR_ON_PMI BIT_ULL(11)
#define ARCH_CTL_ENABLE BIT_ULL(0)
#define AMD_EXTN_LBR_ENABLE BIT_ULL(6)

#define ENTRY_MISPREDICTED BIT_ULL(63)
#define INFO_MAX_CYCLES 0xffff
#define ARCH_INFO_TYPE_SHIFT 56
#define ARCH_INFO_CYCLES_VALID BIT_ULL(60)
#define AMD_ADDRESS_MASK MAKE_64BIT_MASK(0, 61)
#define AMD_TO_VALID BIT_ULL(63)

/* The numbers of a filter's bits. */
struct filter_layout {
	uint8_t modes[N_MODES];
	uint8_t types[BRANCH_NOT_TAKEN];
	uint8_t call_stack;
	/* Whether the bit of a mode or a type keeps such branches out, or lets them in. */
	bool suppresses;
};

/* AMD's is the same, but for call stacks. */
static const struct filter_layout lbr_select = {
	.modes = { [MODE_KERNEL] = 0, [MODE_USER] = 1 },
	.types = { [BRANCH_CONDITIONAL] = 2,
	           [BRANCH_CALL] = 3,
	           [BRANCH_INDIRECT_CALL] = 4,
	           [BRANCH_RETURN] = 5,
	           [BRANCH_INDIRECT_JUMP] = 6,
	           [BRANCH_JUMP] = 7 },
	.call_stack = 9,
	.suppresses = true,
};

static const struct filter_layout arch_lbr_ctl = {
	.modes = { [MODE_KERNEL] = 1, [MODE_USER] = 2 },
	.types = { [BRANCH_CONDITIONAL] = 16,
	           [BRANCH_JUMP] = 17,
	           [BRANCH_INDIRECT_JUMP] = 18,
	           [BRANCH_CALL] = 19,
	           [BRANCH_INDIRECT_CALL] = 20,
	           [BRANCH_RETURN] = 21 },
	.call_stack = 3,
};

struct lbr_entry *lbr_entry_by_age(struct pmu *pmu, unsigned age)
{
	return &pmu->lbr.entries[(pmu->lbr.newest - age) % pmu->model->lbr.depth];
}

static struct lbr_entry encode(const struct pmu *pmu, const struct branch *branch)
{
	const uint64_t mispredicted = branch->mispredicted ? ENTRY_MISPREDICTED : 0;
	const uint64_t cycles =
		(pmu_instructions(pmu) - pmu->lbr.recorded_at) * CYCLES_PER_INSTRUCTION;
	uint64_t info = mispredicted | MIN(cycles, INFO_MAX_CYCLES);

	if (pmu->model->lbr.kind == LBR_AMD)
		return (struct lbr_entry){ .from = (branch->from & ~ENTRY_MISPREDICTED) |
			                           mispredicted,
			                   .to = (branch->to & AMD_ADDRESS_MASK) | AMD_TO_VALID };
	if (pmu->model->lbr.kind == LBR_ARCH)
		info |= ARCH_INFO_CYCLES_VALID | (uint64_t)branch->type << ARCH_INFO_TYPE_SHIFT;
	return (struct lbr_entry){ branch->from, branch->to, info };
}

void lbr_record(struct pmu *pmu, const struct branch *branch)
{
	const struct lbr_layout *layout = &pmu->model->lbr;
	const struct filter_layout *bits = layout->kind == LBR_ARCH ? &arch_lbr_ctl : &lbr_select;
	struct lbr *lbr = &pmu->lbr;
	const uint64_t wanted = bits->suppresses ? ~lbr->filter : lbr->filter;

	if (pmu->counters.global_status & STATUS_LBR_FROZEN ||
	    !(wanted & BIT_ULL(bits->modes[pmu_mode(pmu)])) ||
	    !(wanted & BIT_ULL(bits->types[branch->type])))
		return;

	if (branch->type == BRANCH_RETURN && lbr->filter & BIT_ULL(bits->call_stack)) {
		*lbr_entry_by_age(pmu, 0) = (struct lbr_entry){};
		lbr->newest = (lbr->newest - 1) % layout->depth;
	} else {
		lbr->newest = (lbr->newest + 1) % layout->depth;
		*lbr_entry_by_age(pmu, 0) = encode(pmu, branch);
	}
	lbr->recorded_at = pmu_instructions(pmu);
}

void lbr_freeze(struct pmu *pmu)
{
	if (!(pmu->lbr.debug_control & DEBUGCTL_FREEZE_LBR_ON_PMI))
		return;

	/* Before version 4, Intel's PMU has no status bit for it, and turns the LBR off. */
	if (pmu->model->vendor == VENDOR_INTEL && pmu->model->version < 4) {
		pmu->lbr.debug_control &= ~DEBUGCTL_LBR;
		pmu->lbr.enabled = false;
	} else {
		pmu->counters.global_status |= STATUS_LBR_FROZEN;
	}
}

static struct lbr_entry *entry_by_msr_index(struct pmu *pmu, int index)
{
	return pmu->model->lbr.kind == LBR_RING ? &pmu->lbr.entries[index]
	                                        : lbr_entry_by_age(pmu, index);
}

static bool entry_msr(struct pmu *pmu, struct msr_access *msr)
{
	const struct lbr_layout *layout = &pmu->model->lbr;
	int i;

	if ((i = msr_index(msr, layout->from, layout->depth, layout->stride)) >= 0)
		return msr_plain(msr, &entry_by_msr_index(pmu, i)->from);
	if ((i = msr_index(msr, layout->to, layout->depth, layout->stride)) >= 0)
		return msr_plain(msr, &entry_by_msr_index(pmu, i)->to);
	if ((i = msr_index(msr, layout->info, layout->depth, layout->stride)) >= 0)
		return msr_plain(msr, &entry_by_msr_index(pmu, i)->info);
	return false;
}

static bool control_msr(struct lbr *lbr, const struct lbr_layout *layout, struct msr_access *msr)
{
	switch (msr->number) {
	case DEBUGCTL:
		return msr_plain(msr, &lbr->debug_control);
	case INTEL_LBR_SELECT:
		return layout->kind == LBR_RING && msr_logged(msr, &lbr->filter);
	case INTEL_LBR_TOS:
		return layout->kind == LBR_RING && msr_plain(msr, &lbr->newest);
	case INTEL_ARCH_LBR_CTL:
		return layout->kind == LBR_ARCH && msr_logged(msr, &lbr->filter);
	case INTEL_ARCH_LBR_DEPTH:
		if (layout->kind == LBR_ARCH && msr->write)
			memset(lbr->entries, 0, sizeof(lbr->entries));
		return layout->kind == LBR_ARCH && msr_constant(msr, layout->depth);
	case AMD_LBR_SELECT:
		return layout->kind == LBR_AMD && msr_logged(msr, &lbr->filter);
	case AMD_DEBUG_EXTN_CFG:
		return layout->kind == LBR_AMD && msr_plain(msr, &lbr->amd_debug_extension);
	default:
		return false;
	}
}

static bool is_enabled(const struct lbr *lbr, enum lbr_kind kind)
{
	switch (kind) {
	case LBR_RING:
		return lbr->debug_control & DEBUGCTL_LBR;
	case LBR_ARCH:
		return lbr->filter & ARCH_CTL_ENABLE;
	case LBR_AMD:
		return lbr->amd_debug_extension & AMD_EXTN_LBR_ENABLE;
	default:
		return false;
	}
}

bool lbr_msr(struct pmu *pmu, struct msr_access *msr)
{
	if (!control_msr(&pmu->lbr, &pmu->model->lbr, msr))
		return entry_msr(pmu, msr);
	pmu->lbr.enabled = is_enabled(&pmu->lbr, pmu->model->lbr.kind);
	return true;
}
