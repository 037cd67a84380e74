#include "cli/diff/diff-sides.h"

#include "cli/common/output.h"

bool diff_sides_are_given(const struct invocation *invocation)
{
	return time_window_is_given(&invocation->before) ||
	       time_window_is_given(&invocation->after) || invocation->inputs.count > 1;
}

int diff_sides_split(const struct invocation *invocation, struct invocation ret[N_SIDES])
{
	const struct option_values *inputs = &invocation->inputs;

	if (inputs->count > N_SIDES)
		return output_misuse("there are two sides to compare, so at most two --input");
	if (inputs->count < N_SIDES && !(time_window_is_given(&invocation->before) &&
	                                 time_window_is_given(&invocation->after)))
		return output_misuse(
			"say what to compare: --before RANGE and --after RANGE, such as "
			"2h..1h and 10min.., or --input twice");
	if (time_window_is_given(&invocation->window) || invocation->for_ns > 0)
		return output_misuse(
			"--before and --after take the place of --since, --until and --for");
	for (size_t i = 0; i < N_SIDES; i++) {
		ret[i] = *invocation;
		ret[i].window = i == SIDE_BEFORE ? invocation->before : invocation->after;
		if (inputs->count == N_SIDES)
			ret[i].input = inputs->items[i];
	}
	return EXIT_SUCCESS;
}

const char *diff_side_prefix(const struct invocation *invocation, enum diff_side side)
{
	static const char *const prefixes[N_SIDES] = { "--before: ", "--after: " };

	return time_window_is_given(&invocation->window) ? prefixes[side] : "";
}
