#include "cli/common/live-profile.h"

#include "cli/common/output.h"
#include "lib/base/json-writer.h"
#include "lib/config/container-path.h"
#include "lib/config/pattern.h"

void live_profile_deinit(struct live_profile *profile)
{
	buffer_deinit(&profile->text);
	varlink_deinit(&profile->connection);
	free(profile->name);
}

static void add_selector(struct live_profile *profile, const char *start, const char *cgroup)
{
	buffer_puts(&profile->text, start);

	/* Escape the bytes that the profile's parser would drop, join lines at, or split at. */
	for (const uint8_t *p = (const uint8_t *)cgroup; *p != '\0'; p++)
		if (*p <= ' ' || *p > '~' || strchr("\"'\\,", *p))
			buffer_printf(&profile->text, "%%%02X", *p);
		else
			buffer_putc(&profile->text, (char)*p);
	buffer_putc(&profile->text, '\n');
}

void live_profile_match(struct live_profile *profile, const char *cgroup)
{
	const enum pattern_kind kind = pattern_guess_kind(cgroup);
	const char *pod = text_after(cgroup, "pod:");

	buffer_puts(&profile->text, "[Match]\n");
	if (kind == PATTERN_PATH || kind == PATTERN_UNIT)
		add_selector(profile, kind == PATTERN_UNIT ? "Unit=" : "CGroup=", cgroup);
	if (kind == PATTERN_POD)
		add_selector(profile,
		             strchr(pod, '/') || container_path_is_pod_uid(pod) ? "Pod=" : "Pod=*/",
		             pod);

	/* 32 digits may be a static pod's UID, or half of a container's ID. */
	if (container_path_is_pod_uid(cgroup))
		add_selector(profile, "Pod=", cgroup);
	if (kind == PATTERN_CONTAINER || container_path_is_id_prefix(cgroup))
		add_selector(profile, "Container=", cgroup);
}

void live_profile_add(struct live_profile *profile, const char *key, const char *value)
{
	buffer_printf(&profile->text, "%s=", key);
	for (; *value != '\0'; value++)
		buffer_append(&profile->text, strchr("\r\n", *value) ? " " : value, 1);
	/*
	 * If the value ends in a backslash, the empty line keeps it from continuing onto the next
	 * key.
	 */
	buffer_puts(&profile->text, "\n\n");
}

static int print_problems(const json_t *reply, bool hides_warnings)
{
	int status = EXIT_SUCCESS;

	MEMBER_FOREACH(problem, reply, "problems") {
		const char *message = member_string(problem, "message");

		if (!member_is(problem, "severity", "warning"))
			status = output_failure("%s", message);
		else if (!hides_warnings)
			output_message("warning: %s", message);
	}
	return status;
}

int live_profile_try_install(struct live_profile *profile, const char *socket, bool children,
                             struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer call = {};
	_cleanup_json_ json_t *reply = NULL;
	struct varlink *connection = &profile->connection;

	json_begin_object(&call, NULL);
	json_write_string(&call, "text", buffer_text(&profile->text));
	json_write_bool(&call, "children", children);
	json_end_object(&call);
	if (profile->text.failed)
		return output_failure("out of memory");

	int r = varlink_start_call(connection, socket, "io.pmud.profiles.Install", &call, true,
	                           error);

	if (r == 0)
		r = varlink_receive(connection, &reply, error);
	if (r < 0) {
		varlink_deinit(connection);
		return r;
	}

	profile->name = strdup(member_string(reply, "profile"));
	return profile->name ? print_problems(reply, profile->hides_warnings)
	                     : output_failure("out of memory");
}

int live_profile_install(struct live_profile *profile, const char *socket, bool children)
{
	struct pmud_error error;
	const int r = live_profile_try_install(profile, socket, children, &error);

	return r < 0 ? output_failure("%s", error.message) : r;
}
