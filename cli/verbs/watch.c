/* pmuctl watch: prints the intervals of io.pmud.counters.Watch. */
#include "cli/common/empty-result.h"
#include "cli/common/output.h"
#include "cli/common/reading-csv.h"
#include "cli/common/reading-table.h"
#include "cli/common/verb.h"

static int print_interval(const struct invocation *invocation, const struct pmud_snapshot *snapshot,
                          struct table *table, bool first)
{
	if (invocation->json)
		return output_snapshot_json(snapshot);
	if (invocation->csv && first)
		reading_csv_print_heading();
	if (invocation->csv)
		return reading_csv_print(snapshot, NULL, NULL);

	printf("%s%s, the last %s\n", first ? "" : "\n",
	       number_time_of_day(pmud_snapshot_time_ns(snapshot)).text,
	       number_duration((double)pmud_snapshot_elapsed_ns(snapshot)).text);

	if (pmud_snapshot_reading(snapshot, 0))
		return reading_table_print_next(table, snapshot, READING_TABLE_ALL);
	puts(geteuid() == 0 ? "no counted cgroup matches yet" : "nothing that you may read");
	return EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
	_cleanup_(pmud_client_freep) struct pmud_client *client = NULL;
	_cleanup_(table_deinit) struct table table = {};
	const uint32_t flags = invocation->per_cpu ? PMUD_READ_PER_CPU : 0;
	const char *cgroup = NULL;
	struct pmud_error error;
	int status = invocation_cgroup(invocation, &cgroup);

	if (status != EXIT_SUCCESS)
		return status;
	if (pmud_client_new(invocation->socket, &client, &error) < 0 ||
	    pmud_client_watch(client, cgroup, invocation->profile, flags, invocation->interval_ms,
	                      &error) < 0)
		return output_failure("%s", error.message);

	for (uint64_t i = 0;
	     status == EXIT_SUCCESS && (invocation->count == 0 || i < invocation->count); i++) {
		_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;

		if (pmud_client_next(client, &snapshot, &error) < 0)
			return output_failure("%s", error.message);

		const bool starts_empty = i == 0 && !pmud_snapshot_reading(snapshot, 0);

		if (starts_empty && invocation->json)
			empty_result_explain_access(invocation);
		else if (starts_empty)
			empty_result_explain(invocation, cgroup);
		status = print_interval(invocation, snapshot, &table, i == 0);
		if (fflush(stdout) != 0)
			break;
	}
	return status;
}

const struct verb watch_verb = {
	.name = "watch",
	.synopsis = "[CGROUP | DEVICE]",
	.summary = "show the differences, once an interval",
	.examples = "pmuctl watch nginx.service\n"
		    "pmuctl watch --interval 200ms --count 5 --json",
	.options = OPTION_PROFILE | OPTION_PER_CPU | OPTION_INTERVAL | OPTION_COUNT | OPTION_CSV,
	.arguments_max = 1,
	.run = run,
};
