#include "daemon/api/interfaces.h"
#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"

const struct interface *const interfaces[] = {
	&counters_interface, &events_interface,
	&exports_interface,  &hardware_interface,
	&profiles_interface, &reports_interface,
	&status_interface,   &systemd_interface,
	&varlink_interface,  NULL,
};

static int get_info(const struct call *call, void *userdata)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	json_begin_object(&out, NULL);
	json_write_string(&out, "vendor", "pmud");
	json_write_string(&out, "product", "pmud");
	json_write_string(&out, "version", PACKAGE_VERSION);
	json_write_string(&out, "url", "man:pmud(8)");
	json_begin_array(&out, "interfaces");
	for (size_t i = 0; interfaces[i]; i++)
		json_write_string(&out, NULL, interfaces[i]->name);
	json_end_array(&out);
	json_end_object(&out);
	return call_reply(call, &out, false);
}

static int get_interface_description(const struct call *call, void *userdata)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	const char *name = call_string(call, "interface");

	for (size_t i = 0; interfaces[i]; i++) {
		if (!text_equal(interfaces[i]->name, name))
			continue;
		json_begin_object(&out, NULL);
		json_write_string(&out, "description", interfaces[i]->description);
		json_end_object(&out);
		return call_reply(call, &out, false);
	}
	return call_error(call, "org.varlink.service.InterfaceNotFound", "interface", name);
}

static const struct parameter description_parameters[] = {
	{ "interface", PARAMETER_STRING, true },
	{},
};

static const struct method methods[] = {
	{ "GetInfo", get_info, ACCESS_TENANT, NULL, false },
	{ "GetInterfaceDescription", get_interface_description, ACCESS_TENANT,
	  description_parameters, false },
	{},
};

const struct interface varlink_interface = { "org.varlink.service", org_varlink_service_varlink,
	                                     methods };
