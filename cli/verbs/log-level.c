/* pmuctl log-level: sets the daemon's log level. */
#include "lib/base/log-level.h"

#include "cli/common/output.h"
#include "cli/common/verb.h"
#include "lib/client/varlink.h"

static int run(const struct invocation *invocation)
{
	_cleanup_json_ json_t *done = NULL;
	const int level = log_level_parse(invocation->arguments[0]);

	char parameters[32];

	if (level < 0)
		return output_misuse("'%.40s' is not " LOG_LEVEL_EXPECTED,
		                     invocation->arguments[0]);
	snprintf(parameters, sizeof(parameters), "{\"level\":%d}", level);
	return invocation_call(invocation, "io.systemd.service.SetLogLevel", parameters, &done);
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
