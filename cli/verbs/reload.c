/* pmuctl reload: has the daemon read its files again, and prints their problems. */
#include "cli/common/output.h"
#include "cli/common/verb.h"
#include "lib/client/varlink.h"

/*
 * Adds the object's problems to the array, except warnings about the host. Returns whether one of
 * them is an error in a file.
 */
static bool collect_problems(const json_t *object, json_t *collected)
{
	bool failed = false;

	MEMBER_FOREACH(problem, object, "problems") {
		const bool is_error = member_is(problem, "severity", "error");
		const bool in_file = json_object_get(problem, "file") != NULL;

		if (is_error || in_file)
			json_array_append(collected, problem);
		if (is_error && in_file)
			failed = true;
	}
	return failed;
}

/* An error in a usable file drops one event. Say so, or the user may think the file was refused. */
static void report_dropped_events(const json_t *profile, bool surely_applied)
{
	size_t errors = 0;

	MEMBER_FOREACH(problem, profile, "problems")
		errors += member_is(problem, "severity", "error");
	if (errors == 0)
		return;
	if (member_is(profile, "state", "otherCpu"))
		output_message("profile %s is for other processors, and does not run here",
		               member_string(profile, "name"));
	else
		output_message("profile %s %sruns without %s", member_string(profile, "name"),
		               surely_applied ? "is applied, and " : "",
		               errors == 1 ? "that event" : "those events");
}

static int report_stale(const json_t *profile)
{
	const json_t *access = json_object_get(profile, "access");
	const bool has_grants = member_size(access, "uids") > 0 ||
	                        member_size(access, "gids") > 0 || member_bool(access, "self");

	return output_failure(
		"profile %s goes on in its last good version%s", member_string(profile, "name"),
		has_grants ? ", whose [Access] grants stay; 'pmuctl status' shows them" : "");
}

static int run(const struct invocation *invocation)
{
	_cleanup_json_ json_t *result = json_pack("{s[]}", "problems");
	_cleanup_json_ json_t *done = NULL;
	_cleanup_json_ json_t *reply = NULL;
	json_t *problems = json_object_get(result, "problems");

	if (invocation_call(invocation, "io.systemd.service.Reload", "{}", &done) != EXIT_SUCCESS ||
	    invocation_call(invocation, "io.pmud.status.GetStatus", "{}", &reply) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	/*
	 * The problems at the top of the reply belong to no profile. An error among them may be a
	 * directory that cannot be read, and then no profile has changed.
	 */
	const bool surely_applied = !collect_problems(reply, problems);
	int status = surely_applied ? EXIT_SUCCESS : EXIT_FAILURE;

	/* A profile with a bad event is applied all the same, so that is no failure. */
	MEMBER_FOREACH(profile, reply, "profiles")
		collect_problems(profile, problems);
	if (!invocation->json)
		output_problems(stderr, "", result);
	else if (output_json(result) != EXIT_SUCCESS)
		status = EXIT_FAILURE;

	MEMBER_FOREACH(profile, reply, "profiles") {
		const char *name = member_string(profile, "name");

		if (member_is(profile, "state", "stale"))
			status = report_stale(profile);
		else if (member_is(profile, "state", "broken"))
			status = output_failure("profile %s is not running", name);
		else
			report_dropped_events(profile, surely_applied);
	}
	return status;
}

const struct verb reload_verb = {
	.name = "reload",
	.synopsis = "",
	.summary = "read the profiles again, and apply what has changed",
	.examples = "pmuctl reload",
	.run = run,
};
