#include "base/text.h"
#include "output.h"
#include "varlink/link.h"
#include "verb.h"

/* Collects the problems that lie in files, and returns whether one is an error. */
static bool collect(const json_t *problems, json_t *collected)
{
	bool failed = false;

	for (size_t i = 0; i < json_array_size(problems); i++) {
		json_t *problem = json_array_get(problems, i);

		if (!json_object_get(problem, "file"))
			continue;
		json_array_append(collected, problem);
		failed |= text_equal(member_string(problem, "severity"), "error");
	}
	return failed;
}

static int run(const struct invocation *invocation)
{
	_cleanup_(link_deinit) struct link link = LINK_EMPTY;
	_cleanup_json_ json_t *result = json_pack("{s[]}", "problems");
	_cleanup_json_ json_t *done = NULL;
	_cleanup_json_ json_t *status = NULL;
	json_t *problems = json_object_get(result, "problems");
	struct pmud_error error;

	if (link_connect(&link, invocation->socket, &error) < 0 ||
	    link_call(&link, "io.systemd.service.Reload", &done, &error) < 0 ||
	    link_call(&link, "io.pmud.status.GetStatus", &status, &error) < 0)
		return output_failure("%s", error.message);

	const json_t *profiles = json_object_get(status, "profiles");
	bool failed = collect(json_object_get(status, "problems"), problems);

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
			failed |=
				output_failure("profile %s goes on in its last good version", name);
		else if (text_equal(state, "broken"))
			failed |= output_failure("profile %s is not running", name);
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
