#include "cli/common/output.h"
#include "cli/common/readings.h"
#include "lib/client/snapshot.h"

static int run(const struct invocation *invocation)
{
	_cleanup_(pmud_client_freep) struct pmud_client *client = NULL;
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;
	const uint32_t flags = invocation->per_cpu ? PMUD_READ_PER_CPU : 0;
	const char *cgroup = NULL;
	struct pmud_error error;
	const int status = readings_cgroup_argument(invocation, &cgroup);

	if (status != EXIT_SUCCESS)
		return status;
	if (pmud_client_new(invocation->socket, &client, &error) < 0 ||
	    pmud_client_read(client, cgroup, invocation->profile, flags, &snapshot, &error) < 0)
		return output_failure("%s", error.message);

	if (invocation->json)
		return readings_print_json(snapshot);
	if (pmud_snapshot_reading(snapshot, 0))
		return readings_print(snapshot);
	readings_explain_none(invocation, cgroup);
	return EXIT_SUCCESS;
}

const struct verb read_verb = {
	.name = "read",
	.synopsis = "[CGROUP | DEVICE]",
	.summary = "show the totals of a path, a glob, a unit or a device",
	.examples = "pmuctl read nginx.service\n"
		    "pmuctl read mlx4_0/1\n"
		    "pmuctl read '/system.slice/*' --profile default --json",
	.options = OPTION_PROFILE | OPTION_PER_CPU,
	.arguments_max = 1,
	.run = run,
};
