#include "cli/topdown/run.h"

#include "cli/common/output.h"
#include "lib/base/clock.h"

#include <sys/param.h>

void topdown_run_deinit(struct topdown_run *run)
{
	free(run->path);
	json_decref(run->reading);
	json_decref(run->tree);
	json_decref(run->values);
	text_list_deinit(&run->notes);
	wait_loop_deinit(&run->loop);
}

int topdown_run_fetch_tree(struct topdown_run *run, bool built_in)
{
	json_decref(TAKE(run->tree));
	json_decref(run->values);
	run->values = json_object();
	if (!run->values)
		return output_failure("out of memory");
	return invocation_call(run->invocation, "io.pmud.events.GetTopdown",
	                       built_in ? "{\"builtIn\":true}" : "{}", &run->tree);
}

int topdown_run_wait(struct topdown_run *run, const struct live_profile *profile, uint64_t span_ns)
{
	const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + MIN(span_ns, INT64_MAX);

	switch (wait_loop_run(&run->loop, profile->connection.fd, deadline_ns)) {
	case WAIT_LOOP_HUNG_UP:
		return output_failure(LIVE_PROFILE_LOST);
	case WAIT_LOOP_ENDED:
		run->stopped = true;
		return topdown_run_note(run, "The measurement was interrupted, and is incomplete.");
	default:
		return EXIT_SUCCESS;
	}
}

json_t *topdown_run_node(const struct topdown_run *run, const char *name)
{
	MEMBER_FOREACH(node, run->tree, "nodes")
		if (member_is(node, "name", name))
			return node;
	return NULL;
}
