/* pmuctl top: runs the screen, live or of the past, on a terminal, and otherwise prints plain
 * tables. */
#include "cli/common/output.h"
#include "cli/top/batch.h"
#include "cli/top/screen.h"
#include "cli/top/terminal.h"
#include "cli/verbs/verbs.h"

static int run_json(struct invocation invocation)
{
	if (invocation.count == 0)
		invocation.count = 1;
	return watch_verb.run(&invocation);
}

static bool open_screen(void)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return false;
	if (terminal_open())
		return true;
	output_message("$TERM names no terminal that can show a live screen; try TERM=xterm");
	return false;
}

static int run_past(const struct invocation *invocation, const char *cgroup)
{
	struct playback playback;
	struct pmud_error error;

	if (playback_init(&playback, invocation, cgroup, &error) < 0)
		return output_failure("%s", error.message);
	if (!invocation->json && invocation->count == 0 && open_screen())
		return screen_run(NULL, &playback, invocation);
	return batch_play(&playback, invocation);
}

static int run(const struct invocation *invocation)
{
	_cleanup_(watch_stream_deinit) struct watch_stream stream = { .connection = VARLINK_EMPTY };
	const char *cgroup = NULL;
	struct pmud_error error;
	const int status = invocation_cgroup(invocation, &cgroup);

	if (status != EXIT_SUCCESS)
		return status;
	if (invocation->at_ns > 0 || invocation->input)
		return run_past(invocation, cgroup);
	if (invocation->json)
		return run_json(*invocation);
	if (watch_stream_init(&stream, invocation, cgroup, &error) < 0)
		return output_failure("%s", error.message);
	if (open_screen())
		return screen_run(&stream, NULL, invocation);
	return batch_run(&stream, invocation, cgroup);
}

const struct verb top_verb = {
	.name = "top",
	.synopsis = "[CGROUP]",
	.summary = "show the busiest cgroups, live or as they were",
	.examples = "pmuctl top\n"
		    "pmuctl top '/kubepods.slice/**' --sort ipc --interval 5s\n"
		    "pmuctl top --at 03:15\n"
		    "pmuctl top --profile default --count 3 >busiest.txt",
	.options = OPTION_PROFILE | OPTION_INTERVAL | OPTION_COUNT | OPTION_SORT | OPTION_AT |
	           OPTION_INPUT,
	.arguments_max = 1,
	.run = run,
};
