#include "lib/perf/sampling-request.h"

#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/perf/branch-filter.h"
#include "lib/perf/sampling-ops.h"

#include <inttypes.h>
#include <sys/param.h>

int sampling_request_parse_number(const char *text, uint64_t maximum, uint64_t *ret,
                                  struct pmud_error *error)
{
	if (text_to_u64(text, 0, ret) < 0 || *ret == 0 || *ret > maximum)
		return error_set(error, -EINVAL, "'%.40s' is not a whole number from 1 to %" PRIu64,
		                 text, maximum);
	return 0;
}

void sampling_request_write_json(struct buffer *out, const struct sampling_request *request)
{
	json_write_string(out, "kind", sample_kinds[request->kind].name);
	if (request->event)
		json_write_string(out, "event", request->event);
	if (request->period > 0)
		json_write_count(out, "period", request->period);
	else
		json_write_count(out, "frequency", request->frequency);
	if (request->housekeeping_only)
		json_write_string(out, "cpus", "housekeeping");
	if (sampling_ops[request->kind]->write_key)
		sampling_ops[request->kind]->write_key(out, request);
}

bool sampling_request_same_event(const struct sampling_request *a, const struct sampling_request *b)
{
	return a->kind == b->kind && text_equal(a->event ? a->event : "", b->event ? b->event : "");
}

void sampling_request_merge(struct sampling_request *request, const struct sampling_request *other)
{
	/*
	 * A period and a frequency cannot be compared. The period wins, since only it guarantees a
	 * share of the events.
	 */
	if (other->period > 0 && (request->period == 0 || other->period < request->period))
		request->period = other->period;
	request->frequency = request->period > 0 ? 0 : MAX(request->frequency, other->frequency);

	request->housekeeping_only &= other->housekeeping_only;
	request->wants_all_ibs_loads |= request->min_latency == 0 || other->min_latency == 0;
	if (sampling_request_latency(other) < sampling_request_latency(request))
		request->min_latency = other->min_latency;
	request->branch_filter = branch_filter_merge(request->branch_filter, other->branch_filter);
	request->call_graph = MIN(request->call_graph, other->call_graph);
}
