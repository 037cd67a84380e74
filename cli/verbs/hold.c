#include "cli/common/output.h"
#include "cli/common/verb.h"
#include "cli/common/waiter.h"
#include "lib/base/json-writer.h"
#include "lib/client/varlink.h"

enum {
	PURPOSE_MAX = 200
};

static int take_hold(struct varlink *link, const struct invocation *invocation,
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

	int r = varlink_connect(link, invocation->socket, error);

	if (r >= 0)
		r = varlink_send(link, "io.pmud.hardware.Hold", buffer_text(&parameters), true,
		                 error);
	return r < 0 ? r : varlink_receive(link, &reply, error);
}

static int run(const struct invocation *invocation)
{
	_cleanup_(varlink_deinit) struct varlink link = VARLINK_EMPTY;
	_cleanup_(waiter_deinit) struct waiter waiter = WAITER_EMPTY;
	struct pmud_error error;

	if (take_hold(&link, invocation, &error) < 0)
		return output_failure("%s", error.message);

	int status = waiter_init(&waiter);

	if (status == EXIT_SUCCESS)
		status = waiter_spawn(&waiter, invocation->arguments);
	if (status != EXIT_SUCCESS)
		return status;
	if (waiter_wait(&waiter, link.fd, WAITER_FOREVER) == WAITER_HUNG_UP) {
		output_message("warning: pmud has stopped, and will not know of this hold if it "
		               "starts again");
		waiter_wait(&waiter, -1, WAITER_FOREVER);
	}
	return waiter.exit_status;
}

const struct verb hold_verb = {
	.name = "hold",
	.synopsis = "-- COMMAND [ARGUMENT]...",
	.summary = "lend the hardware counters while a command runs",
	.examples = "pmuctl hold -- perf stat -a -e '{cycles,instructions}:D' sleep 10",
	.arguments_min = 1,
	.arguments_max = SIZE_MAX,
	.run = run,
};
