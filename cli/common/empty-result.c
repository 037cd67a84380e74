#include "cli/common/empty-result.h"

#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"
#include "lib/client/error-reply.h"
#include "lib/client/varlink.h"
#include "lib/config/pattern.h"

/* NULL for a profile that runs. */
static const char *why_not_running(const json_t *profile)
{
	const char *state = member_string(profile, "state");

	if (text_equal(state, "broken"))
		return "its file has errors, which 'pmuctl status' shows";
	if (text_equal(state, "masked"))
		return "it is masked by a link to /dev/null";
	if (text_equal(state, "otherCpu"))
		return "its CPU= names other processors than this one";
	return NULL;
}

/*
 * Read answers a caller with no access as if nothing were counted. The history refuses such a
 * caller before it looks at the parameters, so an invalid query tells, and does no work.
 */
bool empty_result_is_for_lack_of_access(const struct invocation *invocation)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	_cleanup_json_ json_t *reply = NULL;

	return geteuid() != 0 && varlink_connect(&connection, invocation->socket, NULL) == 0 &&
	       varlink_send(&connection, "io.pmud.history.Query", "{\"maxIntervals\":0}", false,
	                    NULL) == 0 &&
	       varlink_receive(&connection, &reply, NULL) == -EACCES;
}

bool empty_result_explain_access(const struct invocation *invocation)
{
	if (!empty_result_is_for_lack_of_access(invocation))
		return false;
	output_message("you have no access to pmud's readings; " ERROR_REPLY_GET_ACCESS);
	return true;
}

/* If the cause is that no selected profile runs for this user, says so and returns true. */
static bool explain_profiles(const struct invocation *invocation, bool *ret_has_devices)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	_cleanup_json_ json_t *status = NULL;

	if (varlink_connect(&connection, invocation->socket, NULL) < 0)
		return false;

	const int r = varlink_call(&connection, "io.pmud.status.GetStatus", &status, NULL);

	if (r == -EACCES)
		output_message(
			"nothing that you may read matches; outside the group pmud, it takes "
			"a profile that counts, and whose [Access] admits you");
	if (r < 0)
		return r == -EACCES;

	MEMBER_FOREACH(profile, status, "profiles")
		if (member_size(profile, "devices") > 0)
			*ret_has_devices = true;

	MEMBER_FOREACH(profile, status, "profiles") {
		const char *cause = why_not_running(profile);

		if (invocation->profile && !member_is(profile, "name", invocation->profile))
			continue;
		if (!cause)
			return false;
		if (invocation->profile) {
			output_message("profile %s is not running: %s", invocation->profile, cause);
			return true;
		}
	}
	if (invocation->profile)
		return false;
	output_message("no profile is running; 'pmuctl status' lists those that there are");
	return true;
}

static bool is_by_name(const char *cgroup)
{
	const enum pattern_kind kind = pattern_guess_kind(cgroup);

	return kind == PATTERN_POD || kind == PATTERN_CONTAINER;
}

static bool is_counted(const struct invocation *invocation, const char *cgroup)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	_cleanup_(buffer_deinit) struct buffer call = {};
	_cleanup_json_ json_t *reply = NULL;

	json_begin_object(&call, NULL);
	json_write_string(&call, "cgroup", cgroup);
	if (invocation->profile)
		json_write_string(&call, "profile", invocation->profile);
	json_end_object(&call);
	return varlink_start_call(&connection, invocation->socket, "io.pmud.counters.Read", &call,
	                          false, NULL) == 0 &&
	       varlink_receive(&connection, &reply, NULL) >= 0 &&
	       member_size(reply, "readings") > 0;
}

/*
 * A bare name is a unit's, but a pod or a container may have it. kubectl shows a container's ID as
 * RUNTIME://ID. Returns the advice, or NULL.
 */
static char *suggest_prefix(const struct invocation *invocation, const char *cgroup)
{
	static const char *const prefixes[] = { "pod:", "container:" };
	const char *separator = strstr(cgroup, "://");
	const char *name = separator ? separator + strlen("://") : cgroup;

	if (*cgroup == '/' || is_by_name(cgroup))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		_cleanup_free_ char *meant = text_format("%s%s", prefixes[i], name);

		if (meant && is_counted(invocation, meant))
			return text_format("try '%s'", meant);
	}
	return NULL;
}

void empty_result_explain(const struct invocation *invocation, const char *cgroup)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	const char *advice = "'pmuctl status' shows what the profiles select";
	const char *profile = invocation->profile;
	bool has_devices = false;
	struct pmud_error mistake;

	if (empty_result_explain_access(invocation) || explain_profiles(invocation, &has_devices))
		return;
	if (cgroup && is_by_name(cgroup))
		advice =
			"'pmuctl read' lists the names that are known, and pmud.containers(7) says "
			"where they come from";
	if (cgroup && pattern_init(&pattern, pattern_guess_kind(cgroup), cgroup, NULL) == 0 &&
	    pattern_find_mistake(&pattern, &mistake))
		advice = mistake.message;

	_cleanup_free_ char *suggestion = cgroup ? suggest_prefix(invocation, cgroup) : NULL;

	if (suggestion)
		advice = suggestion;

	if (cgroup && has_devices && !is_by_name(cgroup) && !strchr("/*?[", *cgroup))
		output_message("no counted cgroup or device matches '%s'%s%s; %s", cgroup,
		               profile ? " in profile " : "", profile ? profile : "", advice);
	else if (cgroup && profile)
		output_message("no cgroup that profile %s counts matches '%s'; %s", profile, cgroup,
		               advice);
	else if (cgroup)
		output_message("no counted cgroup matches '%s'; %s", cgroup, advice);
	else if (profile)
		output_message("profile %s counts no cgroup; %s", profile, advice);
	else
		output_message("no cgroup is counted; %s", advice);
}
