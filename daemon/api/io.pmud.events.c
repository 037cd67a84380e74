#include "daemon/api/interfaces.h"
#include "daemon/daemon.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/format/event-json.h"
#include "lib/plan/event-search.h"

/* *ret is left NULL for the daemon's own. Returns 1 if an error has answered the call. */
static int take_cpu(const struct call *call, const struct daemon *daemon, struct pmud_encoder **ret)
{
	const char *cpu = call_string(call, "cpu");
	const int r = cpu ? encoder_new_for(daemon->encoder, cpu, ret, NULL) : 0;

	if (r >= 0 || error_is_shortage(r))
		return r;
	return call_invalid_parameter(call, "cpu") < 0 ? -EIO : 1;
}

static int list(const struct call *call, void *userdata)
{
	const struct daemon *daemon = userdata;
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *other = NULL;
	_cleanup_(buffer_deinit) struct buffer out = {};
	const char *pattern = call_string(call, "pattern");
	int r = take_cpu(call, daemon, &other);

	if (r != 0)
		return r;

	const struct planner planner =
		other ? (struct planner){ .encoder = other } : daemon->counting->planner;

	json_begin_object(&out, NULL);
	r = event_search_write_json(&out, &planner, pattern ? pattern : "", NULL);
	json_end_object(&out);
	if (r == -E2BIG)
		return call_invalid_parameter(call, "pattern");
	return r < 0 ? r : call_reply(call, &out, false);
}

static int encode(const struct call *call, void *userdata)
{
	const struct daemon *daemon = userdata;
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *other = NULL;
	_cleanup_(pmud_event_list_freep) struct pmud_event_list *events = NULL;
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct pmud_error error;
	int r = take_cpu(call, daemon, &other);

	if (r != 0)
		return r;
	r = pmud_encoder_encode(other ? other : daemon->encoder, call_string(call, "events"),
	                        &events, &error);
	if (r < 0)
		return error_is_shortage(r) ? r
		                            : call_error(call, "io.pmud.events.InvalidEvent",
		                                         "reason", error.message);

	json_begin_object(&out, NULL);
	event_list_write_json(&out, events);
	json_end_object(&out);
	return call_reply(call, &out, false);
}

static const struct parameter list_parameters[] = {
	{ "pattern", PARAMETER_STRING, false },
	{ "cpu", PARAMETER_STRING, false },
	{},
};

static const struct parameter encode_parameters[] = {
	{ "events", PARAMETER_STRING, true },
	{ "cpu", PARAMETER_STRING, false },
	{},
};

static const struct method methods[] = {
	{ "List", list, ACCESS_READ, list_parameters, false },
	{ "Encode", encode, ACCESS_READ, encode_parameters, false },
	{},
};

const struct interface events_interface = { "io.pmud.events", io_pmud_events_varlink, methods };
