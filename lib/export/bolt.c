/*
 * BOLT's pre-aggregated profile, which "perf2bolt -pa" reads:
 *
 *	B FROM TO COUNT MISPREDICTED	a taken branch
 *	F START END COUNT		a fall-through range
 *	f START END COUNT		the same, entered from another function
 *
 * An f line tells BOLT that the call just before START returned.
 */
#include "lib/base/cleanup.h"
#include "lib/export/branch-profile.h"

#include <inttypes.h>

static void write_fallthrough(struct buffer *out, char type, const struct hash_key *key,
                              double count)
{
	if (count > 0)
		buffer_printf(out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", type, key->a, key->b,
		              branch_profile_round(count));
}

static int write_bolt(struct export_input *input, struct export_output *output,
                      struct pmud_error *error)
{
	_cleanup_(branch_profile_deinit) struct branch_profile profile = {};
	int r = branch_profile_collect(&profile, input, error);

	for (size_t i = 0; r == 0 && i < profile.branches.count; i++) {
		const struct taken_branch *branch = hashmap_at(&profile.branches, i);

		buffer_printf(&output->pending,
		              "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n", branch->key.a,
		              branch->key.b, branch_profile_round(branch->count),
		              branch_profile_round(branch->mispredicted));
		r = export_output_flush_if_full(output, error);
	}
	for (size_t i = 0; r == 0 && i < profile.fallthroughs.count; i++) {
		const struct fallthrough *range = hashmap_at(&profile.fallthroughs, i);

		write_fallthrough(&output->pending, 'F', &range->key, range->from_inside);
		write_fallthrough(&output->pending, 'f', &range->key, range->from_outside);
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
