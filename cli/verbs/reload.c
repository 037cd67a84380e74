#include "cli/common/output.h"
#include "cli/common/verb.h"
#include "lib/base/text.h"
#include "lib/client/varlink.h"

/* Collects all but warnings about the host, and returns whether a file has an error. */
static bool collect(const json_t *problems, json_t *collected)
{
	bool failed = false;

	for (size_t i = 0; i < json_array_size(problems); i++) {
		json_t *problem = json_array_get(problems, i);
		const bool is_error = text_equal(member_string(problem, "severity"), "error");
		const bool in_file = json_object_get(problem, "file") != NULL;

		if (is_error || in_file)
			json_array_append(collected, problem);
		failed |= is_error && in_file;
	}
	return failed;
}

/* An error in a usable file costs one event, but reads as if the file had been refused. */
static void report_lost_events(const json_t *profile, bool surely_applied)
{
	const json_t *problems = json_object_get(profile, "problems");
	size_t errors = 0;

	for (size_t i = 0; i < json_array_size(problems); i++)
		errors +=
			text_equal(member_string(json_array_get(problems, i), "severity"), "error");
	if (errors == 0)
		return;
	if (text_equal(member_string(profile, "state"), "otherCpu"))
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
	const bool has_grants = json_array_size(json_object_get(access, "uids")) > 0 ||
	                        json_array_size(json_object_get(access, "gids")) > 0 ||
	                        json_is_true(json_object_get(access, "self"));

	return output_failure(
		"profile %s goes on in its last good version%s", member_string(profile, "name"),
		has_grants ? ", whose [Access] grants stay; 'pmuctl status' shows them" : "");
}

static int run(const struct invocation *invocation)
{
	_cleanup_(varlink_deinit) struct varlink link = VARLINK_EMPTY;
	_cleanup_json_ json_t *result = json_pack("{s[]}", "problems");
	_cleanup_json_ json_t *done = NULL;
	_cleanup_json_ json_t *status = NULL;
	json_t *problems = json_object_get(result, "problems");
	struct pmud_error error;

	if (varlink_connect(&link, invocation->socket, &error) < 0 ||
	    varlink_call(&link, "io.systemd.service.Reload", &done, &error) < 0 ||
	    varlink_call(&link, "io.pmud.status.GetStatus", &status, &error) < 0)
		return output_failure("%s", error.message);

	const json_t *profiles = json_object_get(status, "profiles");
	bool failed = collect(json_object_get(status, "problems"), problems);
	/* One such error is a folder that cannot be read, and then no profile has changed. */
	const bool surely_applied = !failed;

	/* A profile with a bad event is applied all the same, so that is no failure. */
	for (size_t i = 0; i < json_array_size(profiles); i++)
		collect(json_object_get(json_array_get(profiles, i), "problems"), problems);
	if (invocation->json)
		failed |= output_json(result) != EXIT_SUCCESS;
	else
		output_problems(stderr, "", problems);

	for (size_t i = 0; i < json_array_size(profiles); i++) {
		const char *name = member_string(json_array_get(profiles, i), "name");
		const char *state = member_string(json_array_get(profiles, i), "state");

		if (text_equal(state, "stale"))
			failed |= report_stale(json_array_get(profiles, i));
		else if (text_equal(state, "broken"))
			failed |= output_failure("profile %s is not running", name);
		else
			report_lost_events(json_array_get(profiles, i), surely_applied);
	}
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct verb reload_verb = {
	.name = "reload",
	.synopsis = "",
	.summary = "read the profiles again, and apply what has changed",
	.examples = "pmuctl reload",
	.run = run,
};
