/* Chooses between the live screen and plain tables. */
#include "cli/common/output.h"
#include "cli/common/readings.h"
#include "cli/top/plain.h"
#include "cli/top/session.h"
#include "cli/top/terminal.h"

static int run_json(struct invocation invocation)
{
	invocation.count += invocation.count == 0;
	return watch_verb.run(&invocation);
}

static int run(const struct invocation *invocation)
{
	_cleanup_(feed_deinit) struct feed feed = { .link = VARLINK_EMPTY };
	const char *cgroup = NULL;
	struct pmud_error error;
	const int status = readings_cgroup_argument(invocation, &cgroup);

	if (status != EXIT_SUCCESS)
		return status;
	if (invocation->json)
		return run_json(*invocation);
	if (feed_init(&feed, invocation, cgroup, &error) < 0)
		return output_failure("%s", error.message);

	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) {
		if (terminal_open())
			return session_run(&feed, invocation);
		output_message(
			"$TERM names no terminal that can show a live screen; try TERM=xterm");
	}
	return plain_run(&feed, invocation, cgroup);
}

const struct verb top_verb = {
	.name = "top",
	.synopsis = "[CGROUP]",
	.summary = "show the busiest cgroups on a live screen",
	.examples = "pmuctl top\n"
		    "pmuctl top '/kubepods.slice/**' --sort ipc --interval 5s\n"
		    "pmuctl top --profile default --count 3 >busiest.txt",
	.options = OPTION_PROFILE | OPTION_INTERVAL | OPTION_COUNT | OPTION_SORT,
	.arguments_max = 1,
	.run = run,
};
