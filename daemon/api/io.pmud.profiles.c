/*
 * io.pmud.profiles: live profiles, which clients install. Each belongs to a connection, and ends
 * when that closes. They are in the configuration beside those from files, and are never saved.
 */
#include "daemon/api/interfaces.h"
#include "daemon/api/settled-reply.h"
#include "daemon/base/log.h"
#include "lib/base/json-writer.h"
#include "lib/config/text-file.h"

#include <inttypes.h>

enum {
	LIVE_PROFILES_MAX = 64
};

struct installed_profile {
	struct profiles_context *context;
	/* It begins with a dot, unlike the name of any profile from a file. */
	char name[32];
	struct settled_reply reply;
};

static void installed_profile_end(void *stream)
{
	_cleanup_free_ struct installed_profile *live = stream;
	const struct api_callbacks *callbacks = live->context->callbacks;
	struct pmud_error error;

	settled_reply_deinit(&live->reply);
	live->context->n_live--;
	if (!callbacks)
		return;
	configuration_remove_live(live->context->configuration, live->name);
	if (callbacks->apply(callbacks->userdata, &error) < 0)
		log_error("cannot remove profile %s: %s", live->name, error.message);
}

/* NULL without memory, or after a fatal diagnostic. */
static struct profile *parse_profile(const struct installed_profile *live, const struct call *call,
                                     struct diagnostics *diagnostics)
{
	_cleanup_free_ char *text = strdup(call_string(call, "text"));
	const bool children = call_bool(call, "children");
	const pid_t parent = children ? call->connection->peer.pid : 0;

	if (!text)
		return NULL;
	if (children && parent == 0) {
		diagnostics_add(diagnostics, SEVERITY_FATAL, 0,
		                "pmud cannot see the caller, which is outside its PID namespace");
		return NULL;
	}
	text_file_normalise(text);

	_cleanup_(profile_unrefp) struct profile *profile =
		profile_parse_live(live->name, text, parent, live->context->encoder, diagnostics);

	if (!profile || profile->for_this_cpu)
		return TAKE(profile);
	diagnostics_add(diagnostics, SEVERITY_FATAL, 0,
	                "CPU= names other processors than this one");
	return NULL;
}

static void write_problems(struct buffer *out, const struct diagnostics *diagnostics)
{
	json_begin_array(out, "problems");
	diagnostics_write_json(out, NULL, diagnostics);
	json_end_array(out);
}

static int reply_invalid_profile(const struct call *call, const struct diagnostics *diagnostics)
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

static int install_profile(const struct call *call, void *userdata)
{
	struct profiles_context *context = userdata;
	_cleanup_free_ struct installed_profile *live = calloc(1, sizeof(*live));
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	struct pmud_error error;

	if (!live)
		return -ENOMEM;
	if (context->n_live == LIVE_PROFILES_MAX)
		return call_limit_exceeded(call, "liveProfiles", LIVE_PROFILES_MAX);
	live->context = context;
	snprintf(live->name, sizeof(live->name), ".live-%" PRIu64, ++context->last_number);

	_cleanup_(profile_unrefp) struct profile *profile = parse_profile(live, call, &diagnostics);

	if (!profile)
		return diagnostics_fatal(&diagnostics) ? reply_invalid_profile(call, &diagnostics)
		                                       : -ENOMEM;
	if (configuration_add_live(context->configuration, profile) < 0)
		return -ENOMEM;
	log_with(LOG_INFO, &(struct log_fields){ .profile = live->name },
	         "PID %d installs profile %s", call->connection->peer.pid, live->name);
	context->n_live++;

	struct settled_reply *reply = &live->reply;

	connection_begin_stream(call->connection, TAKE(live), installed_profile_end);

	const int r = context->callbacks->apply(context->callbacks->userdata, &error);

	if (r < 0)
		return r;
	json_begin_object(&reply->parameters, NULL);
	json_write_string(&reply->parameters, "profile", profile->name);
	write_problems(&reply->parameters, &diagnostics);
	json_end_object(&reply->parameters);
	reply->continues = true;
	return settled_reply_send(reply, call, context->counting);
}

static const struct parameter install_parameters[] = {
	{ "text", PARAMETER_STRING, true },
	{ "children", PARAMETER_BOOL, false },
	{},
};

const struct method profiles_methods[] = {
	{ "Install", install_profile, ACCESS_CONTROL, install_parameters, true },
	{},
};
