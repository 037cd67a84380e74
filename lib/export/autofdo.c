/*
 * What "llvm-profgen --unsymbolized-profile" reads: how many ranges there are, a line of
 * START-END:COUNT for each, and then the same for branches, as FROM->TO:COUNT.
 */
#include "lib/base/cleanup.h"
#include "lib/export/branch-profile.h"

#include <inttypes.h>

enum {
	/* Addresses count from the start of the first executable segment's page, of this size. */
	PROFGEN_PAGE_SIZE = 4096,
	/* Its address for all that is not in the program. */
	PROFGEN_OUTSIDE = 1
};

static void write_pair(struct buffer *out, const struct hash_key *key, const char *separator,
                       uint64_t base, double count)
{
	const uint64_t first = key->a == BRANCH_PROFILE_OUTSIDE ? PROFGEN_OUTSIDE : key->a;

	buffer_printf(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", first - base, separator,
	              key->b - base, branch_profile_round(count));
}

static int write_autofdo(struct export_input *input, const struct export_options *options,
                         struct export_output *output, struct pmud_error *error)
{
	_cleanup_(branch_profile_deinit) struct branch_profile profile = BRANCH_PROFILE_EMPTY;

	profile.stubs_are_outside = true;

	int r = branch_profile_collect(&profile, input, options, error);
	const uint64_t base = profile.text_address - profile.text_address % PROFGEN_PAGE_SIZE;
	size_t n_branches = 0;

	if (r < 0)
		return r;
	buffer_printf(&output->pending, "%zu\n", profile.runs.count);
	for (size_t i = 0; r == 0 && i < profile.runs.count; i++) {
		const struct fallthrough *run = hashmap_at(&profile.runs, i);

		write_pair(&output->pending, &run->key, "-", base,
		           run->from_inside + run->from_outside);
		r = export_output_flush_if_full(output, error);
	}

	/* Branches serve to count calls, so one that leaves the program says nothing. */
	for (size_t i = 0; i < profile.branches.count; i++)
		n_branches += ((const struct hash_key *)hashmap_at(&profile.branches, i))->b !=
		              BRANCH_PROFILE_OUTSIDE;
	buffer_printf(&output->pending, "%zu\n", n_branches);
	for (size_t i = 0; r == 0 && i < profile.branches.count; i++) {
		const struct taken_branch *branch = hashmap_at(&profile.branches, i);

		if (branch->key.b != BRANCH_PROFILE_OUTSIDE)
			write_pair(&output->pending, &branch->key, "->", base, branch->count);
		r = export_output_flush_if_full(output, error);
	}
	return r;
}

const struct export_format autofdo_format = {
	.name = "autofdo",
	.kind = SAMPLE_BRANCHES,
	.needs_binary = true,
	.is_text = true,
	.write = write_autofdo,
};
