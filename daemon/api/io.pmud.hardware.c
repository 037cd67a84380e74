#include "daemon/api/interfaces.h"
#include "daemon/daemon.h"

static int hold(const struct call *call, void *userdata)
{
	struct daemon *daemon = userdata;
	const char *purpose = call_string(call, "purpose");
	const int r = holds_add(&daemon->holds, call->connection, purpose ? purpose : "");

	return r < 0 ? r : call_reply(call, NULL, true);
}

static const struct parameter hold_parameters[] = {
	{ "purpose", PARAMETER_STRING, false },
	{},
};

static const struct method methods[] = {
	{ "Hold", hold, ACCESS_CONTROL, hold_parameters, true },
	{},
};

const struct interface hardware_interface = { "io.pmud.hardware", io_pmud_hardware_varlink,
	                                      methods };
