/*
 * BOLT's pre-aggregated profile, which "perf2bolt -pa" reads:
 *
 *	B FROM TO COUNT MISPREDICTED	a taken branch
 *	F START END COUNT		a straight run
 *	f START END COUNT		the same, entered from another function
 *
 * From the last, BOLT learns that the call just before START returned.
 */
#include "lib/base/cleanup.h"
#include "lib/export/branch-profile.h"

#include <inttypes.h>

static void write_run(struct buffer *out, char type, const struct hash_key *key, double count)
{
	if (count > 0)
		buffer_printf(out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", type, key->a, key->b,
		              branch_profile_round(count));
}

static int write_bolt(struct export_input *input, const struct export_options *options,
                      struct export_output *output, struct pmud_error *error)
{
	_cleanup_(branch_profile_deinit) struct branch_profile profile = BRANCH_PROFILE_EMPTY;
	int r = branch_profile_collect(&profile, input, options, error);

	for (size_t i = 0; r == 0 && i < profile.branches.count; i++) {
		const struct taken_branch *branch = hashmap_at(&profile.branches, i);

		buffer_printf(&output->pending,
		              "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n", branch->key.a,
		              branch->key.b, branch_profile_round(branch->count),
		              branch_profile_round(branch->mispredicted));
		r = export_output_flush_if_full(output, error);
	}
	for (size_t i = 0; r == 0 && i < profile.runs.count; i++) {
		const struct fallthrough *run = hashmap_at(&profile.runs, i);

		write_run(&output->pending, 'F', &run->key, run->from_inside);
		write_run(&output->pending, 'f', &run->key, run->from_outside);
		r = export_output_flush_if_full(output, error);
	}
	return r;
}

const struct export_format bolt_format = {
	.name = "bolt",
	.kind = SAMPLE_BRANCHES,
	.needs_binary = true,
	.is_text = true,
	.write = write_bolt,
};
