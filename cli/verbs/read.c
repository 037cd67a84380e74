/* pmuctl read: prints the totals of io.pmud.counters.Read. */
#include "cli/common/empty-result.h"
#include "cli/common/output.h"
#include "cli/common/reading-csv.h"
#include "cli/common/reading-table.h"
#include "cli/common/verb.h"

static int run(const struct invocation *invocation)
{
	_cleanup_(pmud_client_freep) struct pmud_client *client = NULL;
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;
	const uint32_t flags = invocation->per_cpu ? PMUD_READ_PER_CPU : 0;
	const char *cgroup = NULL;
	struct pmud_error error;
	const int status = invocation_cgroup(invocation, &cgroup);

	if (status != EXIT_SUCCESS)
		return status;
	if (pmud_client_new(invocation->socket, &client, &error) < 0 ||
	    pmud_client_read(client, cgroup, invocation->profile, flags, &snapshot, &error) < 0)
		return output_failure("%s", error.message);

	const bool is_empty = !pmud_snapshot_reading(snapshot, 0);

	if (is_empty && invocation->json)
		empty_result_explain_access(invocation);
	else if (is_empty)
		empty_result_explain(invocation, cgroup);
	if (invocation->json)
		return output_snapshot_json(snapshot);
	if (invocation->csv) {
		reading_csv_print_heading();
		return reading_csv_print(snapshot, NULL, NULL);
	}
	return is_empty ? EXIT_SUCCESS : reading_table_print(snapshot, READING_TABLE_ALL);
}

const struct verb read_verb = {
	.name = "read",
	.synopsis = "[CGROUP | DEVICE]",
	.summary = "show the totals of a path, a glob, a unit or a device",
	.examples = "pmuctl read nginx.service\n"
		    "pmuctl read mlx4_0/1\n"
		    "pmuctl read '/system.slice/*' --profile default --json",
	.options = OPTION_PROFILE | OPTION_PER_CPU | OPTION_CSV,
	.arguments_max = 1,
	.run = run,
};
