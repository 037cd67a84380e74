#include "lib/base/log-level.h"

#include "cli/common/output.h"
#include "cli/common/verb.h"
#include "lib/client/varlink.h"

static int run(const struct invocation *invocation)
{
	_cleanup_(varlink_deinit) struct varlink link = VARLINK_EMPTY;
	_cleanup_json_ json_t *done = NULL;
	const int level = log_level_parse(invocation->arguments[0]);
	struct pmud_error error;
	char parameters[32];

	if (level < 0)
		return output_misuse("'%.40s' is not " LOG_LEVEL_EXPECTED,
		                     invocation->arguments[0]);
	snprintf(parameters, sizeof(parameters), "{\"level\":%d}", level);
	if (varlink_connect(&link, invocation->socket, &error) < 0 ||
	    varlink_send(&link, "io.systemd.service.SetLogLevel", parameters, false, &error) < 0 ||
	    varlink_receive(&link, &done, &error) < 0)
		return output_failure("%s", error.message);
	return EXIT_SUCCESS;
}

const struct verb log_level_verb = {
	.name = "log-level",
	.synopsis = "LEVEL",
	.summary = "set how much the daemon logs, until it restarts",
	.examples = "pmuctl log-level debug",
	.arguments_min = 1,
	.arguments_max = 1,
	.run = run,
};
