/* pmuctl hold: has the daemon free the hardware counters for as long as a command runs. */
#include "cli/common/output.h"
#include "cli/common/verb.h"
#include "cli/common/wait-loop.h"
#include "lib/base/json-writer.h"
#include "lib/client/varlink.h"

enum {
	PURPOSE_MAX = 200
};

static int take_hold(struct varlink *connection, const struct invocation *invocation,
                     struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer purpose = {};
	_cleanup_(buffer_deinit) struct buffer parameters = {};
	_cleanup_json_ json_t *reply = NULL;

	for (size_t i = 0; i < invocation->n_arguments && purpose.length < PURPOSE_MAX; i++)
		buffer_printf(&purpose, "%s%.*s", i > 0 ? " " : "", PURPOSE_MAX,
		              invocation->arguments[i]);
	json_begin_object(&parameters, NULL);
	json_write_string(&parameters, "purpose", buffer_text(&purpose));
	json_end_object(&parameters);

	const int r = varlink_start_call(connection, invocation->socket, "io.pmud.hardware.Hold",
	                                 &parameters, true, error);

	return r < 0 ? r : varlink_receive(connection, &reply, error);
}

static int run(const struct invocation *invocation)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	_cleanup_(wait_loop_deinit) struct wait_loop loop = WAIT_LOOP_EMPTY;
	struct pmud_error error;

	if (take_hold(&connection, invocation, &error) < 0)
		return output_failure("%s", error.message);

	int status = wait_loop_init(&loop);

	if (status == EXIT_SUCCESS)
		status = wait_loop_spawn(&loop, invocation->arguments);
	if (status != EXIT_SUCCESS)
		return status;
	if (wait_loop_run(&loop, connection.fd, WAIT_LOOP_FOREVER) == WAIT_LOOP_HUNG_UP) {
		output_message("warning: pmud has stopped, and will not know of this hold if it "
		               "starts again");
		wait_loop_run(&loop, -1, WAIT_LOOP_FOREVER);
	}
	return loop.exit_status;
}

const struct verb hold_verb = {
	.name = "hold",
	.synopsis = "-- COMMAND [ARGUMENT]...",
	.summary = "free the hardware counters for a command, while it runs",
	.examples = "pmuctl hold -- perf stat -a -e '{cycles,instructions}:D' sleep 10",
	.arguments_min = 1,
	.arguments_max = SIZE_MAX,
	.run = run,
};
