#include "lib/perf/branch-filter.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/suggestion.h"

/*
 * The names of perf record --branch-filter. pmud always saves branch types if the processor can, so
 * save_type sets no bit.
 */
static const struct {
	const char *name;
	uint64_t bit;
} words[] = {
	{ "any", PERF_SAMPLE_BRANCH_ANY },
	{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL },
	{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN },
	{ "call", PERF_SAMPLE_BRANCH_CALL },
	{ "cond", PERF_SAMPLE_BRANCH_COND },
	{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL },
	{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP },
	{ "abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX },
	{ "in_tx", PERF_SAMPLE_BRANCH_IN_TX },
	{ "no_tx", PERF_SAMPLE_BRANCH_NO_TX },
	{ "u", PERF_SAMPLE_BRANCH_USER },
	{ "k", PERF_SAMPLE_BRANCH_KERNEL },
	{ "hv", PERF_SAMPLE_BRANCH_HV },
	{ "save_type", 0 },
};

int branch_filter_add(uint64_t *filter, const char *word, struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = word };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (text_equal_fold(words[i].name, word)) {
			*filter |= words[i].bit;
			return 0;
		}
		suggestion_offer(&suggestion, words[i].name);
	}
	return error_set(error, -EINVAL, "'%.40s' is not a type of branch or a privilege level%s",
	                 word, suggestion.hint[0] ? suggestion.hint : "; see pmud.sampling(5)");
}

void branch_filter_format(struct buffer *out, uint64_t filter)
{
	const size_t start = out->length;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (filter & words[i].bit)
			buffer_printf(out, "%s%s", out->length > start ? "," : "", words[i].name);
}

uint64_t branch_filter_merge(uint64_t a, uint64_t b)
{
	const uint64_t types = (a | b) & BRANCH_FILTER_TYPES;
	/* A filter that names no privilege level takes all the levels of its event. */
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

	/* Every branch is outside a transaction here, and AMD's driver refuses these bits. */
	*filter &= ~(BRANCH_FILTER_TRANSACTION | PERF_SAMPLE_BRANCH_ABORT_TX);
	return 0;
}

/* On these processors Linux has no LBR_SELECT value for direct calls, and records no branch. */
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
