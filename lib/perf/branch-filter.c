#include "lib/perf/branch-filter.h"

#include "lib/base/error.h"

uint64_t branch_filter_merge(uint64_t a, uint64_t b)
{
	const uint64_t types = (a | b) & BRANCH_FILTER_TYPES;
	/* One that names no level has all those of its event. */
	const bool both_name_levels = (a & BRANCH_FILTER_LEVELS) && (b & BRANCH_FILTER_LEVELS);

	return (types & PERF_SAMPLE_BRANCH_ANY ? PERF_SAMPLE_BRANCH_ANY : types) |
	       (both_name_levels ? (a | b) & BRANCH_FILTER_LEVELS : 0) |
	       (a & b & BRANCH_FILTER_TRANSACTION);
}

static int adapt_to_no_tsx(uint64_t *filter, struct pmud_error *error)
{
	const bool only_aborts = (*filter & BRANCH_FILTER_TYPES) == PERF_SAMPLE_BRANCH_ABORT_TX;

	if (only_aborts || (*filter & BRANCH_FILTER_TRANSACTION) == PERF_SAMPLE_BRANCH_IN_TX)
		return error_set(
			error, -ENODEV,
			"Filter=%s would record nothing: this processor has no transactional "
			"memory (TSX), or that is turned off",
			only_aborts ? "abort_tx" : "in_tx");

	/* Every branch is outside a transaction, and AMD's driver refuses to hear of them. */
	*filter &= ~(BRANCH_FILTER_TRANSACTION | PERF_SAMPLE_BRANCH_ABORT_TX);
	return 0;
}

/* For these, Linux has no setting of LBR_SELECT for direct calls, and suppresses every branch. */
static bool lacks_call_filter(const struct sysfs_pmu *pmu)
{
	_cleanup_free_ char *name = NULL;

	return pmu->path && sysfs_pmu_read(pmu, "caps", "pmu_name", &name) == 0 &&
	       (text_equal(name, "nehalem") || text_equal(name, "westmere") ||
	        text_equal(name, "silvermont"));
}

int branch_filter_adapt(uint64_t *filter, const struct pmud_encoder *encoder, const char **ret_note,
                        struct pmud_error *error)
{
	const struct sysfs_pmu *pmu = &encoder->pmus->items[0].sysfs;

	*ret_note = NULL;
	if (encoder->cpu.vendor == CPU_VENDOR_NOT_X86)
		return 0;
	if ((*filter & BRANCH_FILTER_LEVELS) == PERF_SAMPLE_BRANCH_HV)
		return error_set(
			error, -EINVAL,
			"Filter=hv would record nothing: x86 has no hypervisor level; KVM is "
			"part of the kernel, so write k");
	*filter &= ~(uint64_t)PERF_SAMPLE_BRANCH_HV;

	/* Linux lists this term only while the processor has TSX. */
	if (!sysfs_pmu_has_term(pmu, "in_tx")) {
		const int r = adapt_to_no_tsx(filter, error);

		if (r < 0)
			return r;
	}
	if (*filter & PERF_SAMPLE_BRANCH_ANY)
		return 0;

	if (*filter & PERF_SAMPLE_BRANCH_ABORT_TX) {
		*filter |= PERF_SAMPLE_BRANCH_ANY;
		*ret_note =
			"the LBR has no filter for aborts, so branches of every type are recorded";
	} else if ((*filter & PERF_SAMPLE_BRANCH_CALL) && lacks_call_filter(pmu)) {
		*filter |= PERF_SAMPLE_BRANCH_ANY_CALL;
		*ret_note = "this LBR has no filter for direct calls, so all calls are recorded";
	}
	return 0;
}
