/* io.pmud.events: the names of events, their encodings, and the top-down tree. It opens no lasting
 * counter. */
#include "daemon/api/interfaces.h"
#include "lib/base/json-writer.h"
#include "lib/format/event-json.h"
#include "lib/metric/topdown-tree.h"
#include "lib/perf/diagnose.h"
#include "lib/plan/event-search.h"

/* Leaves *ret NULL if the call has no parameter cpu. */
static int make_encoder_for_cpu(const struct call *call, const struct planner *host,
                                struct pmud_encoder **ret)
{
	const char *cpu = call_string(call, "cpu");
	const int r = cpu ? encoder_new_for(host->encoder, cpu, ret, NULL) : 0;

	return r >= 0 || error_is_shortage(r) ? r : call_invalid_parameter(call, "cpu");
}

static int list_events(const struct call *call, void *userdata)
{
	const struct planner *host = userdata;
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *other = NULL;
	_cleanup_(buffer_deinit) struct buffer out = {};
	const char *pattern = call_string(call, "pattern");
	int r = make_encoder_for_cpu(call, host, &other);

	if (r != 0)
		return r;

	const struct planner planner = other ? (struct planner){ .encoder = other } : *host;

	json_begin_object(&out, NULL);
	r = event_search_write_json(&out, &planner, pattern ? pattern : "", NULL);
	json_end_object(&out);
	if (r == -E2BIG)
		return call_invalid_parameter(call, "pattern");
	return r < 0 ? r : call_reply(call, &out, false);
}

static int encode_events(const struct call *call, void *userdata)
{
	const struct planner *host = userdata;
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *other = NULL;
	_cleanup_(pmud_event_list_freep) struct pmud_event_list *events = NULL;
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct pmud_error error;
	int r = make_encoder_for_cpu(call, host, &other);

	if (r != 0)
		return r;
	r = pmud_encoder_encode(other ? other : host->encoder, call_string(call, "events"), &events,
	                        &error);
	if (error_is_shortage(r))
		return r;
	if (r < 0)
		return call_error(call, "io.pmud.events.InvalidEvent", "reason", error.message);

	json_begin_object(&out, NULL);
	event_list_write_json(&out, events);
	json_end_object(&out);
	return call_reply(call, &out, false);
}

static int get_topdown(const struct call *call, void *userdata)
{
	const struct planner *host = userdata;
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct pmud_error error;

	if (host->encoder->pmus->items[0].assumed)
		return call_error(call, "io.pmud.events.NoTopdown", "reason", DIAGNOSE_NO_PMU);

	json_begin_object(&out, NULL);

	const int r = topdown_tree_write(&out, host->encoder, call_bool(call, "builtIn"), &error);

	if (error_is_shortage(r))
		return r;
	if (r < 0)
		return call_error(call, "io.pmud.events.NoTopdown", "reason", error.message);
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

static const struct parameter topdown_parameters[] = {
	{ "builtIn", PARAMETER_BOOL, false },
	{},
};

const struct method events_methods[] = {
	{ "List", list_events, ACCESS_READ, list_parameters, false },
	{ "Encode", encode_events, ACCESS_READ, encode_parameters, false },
	{ "GetTopdown", get_topdown, ACCESS_READ, topdown_parameters, false },
	{},
};
