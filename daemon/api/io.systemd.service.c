/* io.systemd.service: the controls that systemd's own services have. */
#include "daemon/api/interfaces.h"
#include "daemon/api/settled-reply.h"
#include "daemon/base/log.h"

static int ping(const struct call *call, void *userdata)
{
	return call_reply(call, NULL, false);
}

static void reload_end(void *reply)
{
	settled_reply_deinit(reply);
	free(reply);
}

static int reload(const struct call *call, void *userdata)
{
	const struct service_context *context = userdata;
	const int r = context->callbacks->reload(context->callbacks->userdata);

	if (r < 0)
		return r;

	struct settled_reply *reply = calloc(1, sizeof(*reply));

	if (!reply)
		return -ENOMEM;
	connection_begin_stream(call->connection, reply, reload_end);
	return settled_reply_send(reply, call, context->counting);
}

static int set_log_level(const struct call *call, void *userdata)
{
	const int64_t level = call_int(call, "level", LOG_INFO);

	if (level < LOG_EMERG || level > LOG_DEBUG)
		return call_invalid_parameter(call, "level");
	log_set_level((int)level);
	return call_reply(call, NULL, false);
}

static const struct parameter level_parameters[] = {
	{ "level", PARAMETER_INT, false },
	{},
};

const struct method systemd_service_methods[] = {
	{ "Ping", ping, ACCESS_TENANT, NULL, false },
	{ "Reload", reload, ACCESS_CONTROL, NULL, false },
	{ "SetLogLevel", set_log_level, ACCESS_CONTROL, level_parameters, false },
	{},
};
