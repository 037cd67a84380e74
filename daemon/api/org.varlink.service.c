/* org.varlink.service: what this service is, and the descriptions of its interfaces. */
#include "daemon/api/interfaces.h"
#include "lib/base/json-writer.h"

static int get_info(const struct call *call, void *userdata)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	json_begin_object(&out, NULL);
	json_write_string(&out, "vendor", "pmud");
	json_write_string(&out, "product", "pmud");
	json_write_string(&out, "version", PACKAGE_VERSION);
	json_write_string(&out, "url", "man:pmud(8)");
	json_begin_array(&out, "interfaces");
	for (size_t i = 0; interface_descriptions[i].name; i++)
		json_write_string(&out, NULL, interface_descriptions[i].name);
	json_end_array(&out);
	json_end_object(&out);
	return call_reply(call, &out, false);
}

static int get_interface_description(const struct call *call, void *userdata)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	const char *name = call_string(call, "interface");

	for (size_t i = 0; interface_descriptions[i].name; i++) {
		if (!text_equal(interface_descriptions[i].name, name))
			continue;
		json_begin_object(&out, NULL);
		json_write_string(&out, "description", interface_descriptions[i].text);
		json_end_object(&out);
		return call_reply(call, &out, false);
	}
	return call_error(call, "org.varlink.service.InterfaceNotFound", "interface", name);
}

static const struct parameter description_parameters[] = {
	{ "interface", PARAMETER_STRING, true },
	{},
};

const struct method varlink_service_methods[] = {
	{ "GetInfo", get_info, ACCESS_TENANT, NULL, false },
	{ "GetInterfaceDescription", get_interface_description, ACCESS_TENANT,
	  description_parameters, false },
	{},
};
