/*
 * The autofdo format, which "llvm-profgen --unsymbolized-profile" reads. It has the number of
 * fall-through ranges, a line START-END:COUNT for each, and then the number of branches and a line
 * FROM->TO:COUNT for each.
 */
#include "lib/base/cleanup.h"
#include "lib/export/branch-profile.h"

#include <inttypes.h>

enum {
	/*
	 * Addresses are relative to the start of the page that the first executable segment starts
	 * in. This is the size of that page.
	 */
	PROFGEN_PAGE_SIZE = 4096,
	/* llvm-profgen's address for anything outside the program. */
	PROFGEN_OUTSIDE = 1
};

static void write_pair(struct buffer *out, const struct hash_key *key, const char *separator,
                       uint64_t base, double count)
{
	const uint64_t first = key->a == BRANCH_PROFILE_OUTSIDE ? PROFGEN_OUTSIDE : key->a;

	buffer_printf(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", first - base, separator,
	              key->b - base, branch_profile_round(count));
}

/* llvm-profgen uses branches to count calls, so it has no use for one that leaves the program. */
static bool ends_in_program(const struct taken_branch *branch)
{
	return branch->key.b != BRANCH_PROFILE_OUTSIDE;
}

static int write_autofdo(struct export_input *input, struct export_output *output,
                         struct pmud_error *error)
{
	_cleanup_(branch_profile_deinit) struct branch_profile profile = { .excludes_plt = true };
	int r = branch_profile_collect(&profile, input, error);
	const uint64_t base = profile.text_address - profile.text_address % PROFGEN_PAGE_SIZE;
	size_t n_branches = 0;

	if (r < 0)
		return r;
	buffer_printf(&output->pending, "%zu\n", profile.fallthroughs.count);
	for (size_t i = 0; r == 0 && i < profile.fallthroughs.count; i++) {
		const struct fallthrough *range = hashmap_at(&profile.fallthroughs, i);

		write_pair(&output->pending, &range->key, "-", base,
		           range->from_inside + range->from_outside);
		r = export_output_flush_if_full(output, error);
	}

	for (size_t i = 0; i < profile.branches.count; i++)
		if (ends_in_program(hashmap_at(&profile.branches, i)))
			n_branches++;
	buffer_printf(&output->pending, "%zu\n", n_branches);
	for (size_t i = 0; r == 0 && i < profile.branches.count; i++) {
		const struct taken_branch *branch = hashmap_at(&profile.branches, i);

		if (ends_in_program(branch))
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
