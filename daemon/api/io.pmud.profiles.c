#include "daemon/api/interfaces.h"
#include "daemon/daemon.h"
#include "lib/base/json-writer.h"
#include "lib/config/text-file.h"

static void write_problems(struct buffer *out, const struct diagnostics *diagnostics)
{
	json_begin_array(out, "problems");
	diagnostics_write_json(out, NULL, diagnostics);
	json_end_array(out);
}

static int refuse(const struct call *call, const struct diagnostics *diagnostics)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	const char *reason = "the profile has too many problems";

	for (size_t i = diagnostics->count; i > 0; i--)
		if (diagnostics->items[i - 1].severity == SEVERITY_FATAL)
			reason = diagnostics->items[i - 1].message;

	json_begin_object(&out, NULL);
	json_write_string(&out, "reason", reason);
	write_problems(&out, diagnostics);
	json_end_object(&out);
	return call_error_with(call, "io.pmud.profiles.InvalidProfile", &out);
}

static int install(const struct call *call, void *userdata)
{
	struct live_profiles *profiles = &((struct daemon *)userdata)->live_profiles;
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	const char *name = NULL;

	if (profiles->count == LIVE_PROFILES_MAX)
		return call_limit_exceeded(call, "liveProfiles", LIVE_PROFILES_MAX);

	_cleanup_free_ char *text = strdup(call_string(call, "text"));

	if (!text)
		return -ENOMEM;
	text_file_normalise(text);

	const int r = live_profiles_add(profiles, call->connection, text,
	                                call_bool(call, "children"), &diagnostics, &name);

	if (r < 0)
		return diagnostics_fatal(&diagnostics) ? refuse(call, &diagnostics) : r;

	json_begin_object(&out, NULL);
	json_write_string(&out, "profile", name);
	write_problems(&out, &diagnostics);
	json_end_object(&out);
	return call_reply(call, &out, true);
}

static const struct parameter install_parameters[] = {
	{ "text", PARAMETER_STRING, true },
	{ "children", PARAMETER_BOOL, false },
	{},
};

static const struct method methods[] = {
	{ "Install", install, ACCESS_CONTROL, install_parameters, true },
	{},
};

const struct interface profiles_interface = { "io.pmud.profiles", io_pmud_profiles_varlink,
	                                      methods };
