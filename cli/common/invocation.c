#include "cli/common/invocation.h"

#include "cli/common/output.h"
#include "lib/client/varlink.h"
#include "lib/config/pattern.h"

int invocation_cgroup(const struct invocation *invocation, const char **ret)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	const char *text = invocation->n_arguments > 0 ? invocation->arguments[0] : NULL;
	struct pmud_error error;

	if (text && pattern_init(&pattern, pattern_guess_kind(text), text, &error) < 0)
		return output_misuse("CGROUP: %s", error.message);
	*ret = text;
	return EXIT_SUCCESS;
}

int invocation_call(const struct invocation *invocation, const char *method, const char *parameters,
                    json_t **ret)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	struct pmud_error error;

	if (varlink_connect(&connection, invocation->socket, &error) < 0 ||
	    varlink_send(&connection, method, parameters, false, &error) < 0 ||
	    varlink_receive(&connection, ret, &error) < 0)
		return output_failure("%s", error.message);
	return EXIT_SUCCESS;
}
