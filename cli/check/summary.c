#include "cli/check/summary.h"

#include "cli/common/event-table.h"
#include "cli/common/output.h"
#include "cli/common/table.h"
#include "lib/base/json-writer.h"
#include "lib/config/rdma-section.h"
#include "lib/config/sampling-section.h"
#include "lib/format/event-json.h"

#include <inttypes.h>

/* For devices whose counters are not perf events, and so have no encoding to show. */
static int print_counters(const struct profile *part, const char *indent)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "lll", .indent = indent };

	table_add_cells(&table, "COUNTER\tUNIT\tSOURCE");
	for (size_t i = 0; i < part->events.count; i++) {
		const struct pmud_event *event = &part->events.events[i];

		table_add(&table, "%s", event->name);
		table_add(&table, "%s", event->unit);
		if (part->device_kind == DEVICE_RDMA)
			table_add(&table, "%s",
			          event->origin ? event->origin : "none on this port");
		else if (i == 0)
			table_add(&table, "the block's clock");
		else
			table_add(&table, "event %" PRIu64, (uint64_t)event->attr.config);
	}
	return table_print(&table, true);
}

static int print_counts(const struct profile *profile, const struct fit_prediction *prediction,
                        const char *indent)
{
	int status = EXIT_SUCCESS;

	if (profile->device_kind != DEVICE_PERF)
		status = print_counters(profile, indent);
	else if (profile->events.count > 0)
		status = event_table_print(&profile->events, prediction, indent);
	for (size_t i = 0; i < profile->n_metrics; i++)
		output_line(stdout, "%sMetric=%s = %s", indent, profile->metrics[i].name,
		            profile->metrics[i].text);
	return status;
}

/* Whether two devices have the same encodings, as the instances of one uncore PMU do. */
static bool are_alike(const struct profile *a, const struct profile *b)
{
	if (a->device_kind != DEVICE_PERF || b->device_kind != DEVICE_PERF)
		return false;
	for (size_t i = 0; a->events.count == b->events.count && i < a->events.count; i++) {
		const struct pmud_event *x = &a->events.events[i];
		const struct pmud_event *y = &b->events.events[i];

		if (!text_equal(x->name, y->name) || x->attr.config != y->attr.config ||
		    x->attr.config1 != y->attr.config1 || x->attr.config2 != y->attr.config2)
			return false;
	}
	return a->events.count == b->events.count;
}

static int print_devices(const struct profile *profile)
{
	int status = EXIT_SUCCESS;

	for (size_t i = 0, end = 0; status == EXIT_SUCCESS && i < profile->n_devices; i = end) {
		const struct profile *device = profile->devices[i];

		for (end = i + 1;
		     end < profile->n_devices && are_alike(device, profile->devices[end]);)
			end++;
		if (end - i > 1)
			output_line(stdout, "  Device %s, and %zu more like it:", device->device,
			            end - i - 1);
		else
			output_line(stdout, "  Device %s:", device->device);
		status = print_counts(device, NULL, "    ");
	}
	return status;
}

static void print_sampling(const struct sampling_sections *sections)
{
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		const struct sampling_request *request = &sections->of[kind].request;
		_cleanup_(buffer_deinit) struct buffer terms = {};

		if (sections->of[kind].line == 0)
			continue;
		if (kind == SAMPLE_OFFCPU) {
			output_line(stdout,
			            "  [OffCPU] time blocked, at most %s a second on each CPU",
			            number_of(request->frequency, "sample").text);
			continue;
		}
		if (request->period > 0)
			buffer_printf(&terms, "one sample in %s",
			              number_of(request->period, "event").text);
		else
			buffer_printf(&terms, "%s a second on each CPU",
			              number_of(request->frequency, "sample").text);
		if (request->housekeeping_only)
			buffer_puts(&terms, ", housekeeping CPUs only");
		if (request->min_latency > 0)
			buffer_printf(&terms, ", loads from %s",
			              number_of(request->min_latency, "cycle").text);
		if (request->call_graph == CALL_GRAPH_LBR)
			buffer_puts(&terms, ", LBR call stacks");
		else if (request->call_graph != CALL_GRAPH_AUTO)
			buffer_printf(&terms, ", call graph %s",
			              call_graph_names[request->call_graph]);
		if (kind == SAMPLE_BRANCHES)
			buffer_puts(&terms, ", filter ");
		branch_filter_format(&terms, request->branch_filter);

		output_line(stdout, "  [%s] %s, %s", sample_kinds[kind].section,
		            request->event ? request->event : "the best event that the host has",
		            buffer_text(&terms));
	}
}

static void write_sampling(struct buffer *out, const struct sampling_sections *sections)
{
	json_begin_array(out, "sampling");
	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		if (sections->of[kind].line == 0)
			continue;
		json_begin_object(out, NULL);
		sampling_request_write_json(out, &sections->of[kind].request);
		json_end_object(out);
	}
	json_end_array(out);
}

static bool is_for_this_cpu(const struct profile_summary *summary)
{
	return summary->profile->for_this_cpu && !summary->other_cpu;
}

int summary_print(const struct profile_summary *summary)
{
	const struct profile *profile = summary->profile;
	const struct fit_prediction *prediction = summary->prediction;
	const struct match *match = &profile->match;

	output_line(stdout, "Profile %s (%s)%s", profile->name, profile->path,
	            is_for_this_cpu(summary) ? "" : ": not for this CPU");
	for (size_t i = 0; i < match->n_selectors; i++)
		output_line(stdout, "  %s=%s", selector_key_name(match->selectors[i].key),
		            match->selectors[i].pattern.text);
	for (size_t i = 0; i < match->cpus.count; i++)
		output_line(stdout, "  CPU=%s", match->cpus.items[i]);
	for (size_t i = 0; profile->rdma && i < profile->rdma->n_ports; i++)
		output_line(stdout, "  Port=%s", profile->rdma->ports[i].glob);
	for (size_t i = 0; i < profile->access.n_readers; i++)
		output_line(stdout, "  %s=%s",
		            profile->access.readers[i].is_group ? "Group" : "User",
		            profile->access.readers[i].name);
	if (profile->access.self)
		output_line(stdout, "  Self=yes");
	if (summary->other_cpu)
		output_line(stdout, "  As encoded for %s:", summary->other_cpu);

	const int status = print_counts(profile, prediction, "  ");

	if (prediction && !prediction->tried)
		output_line(stdout,
		            "  FIT is worked out from the tables, since no trial could be run.");
	print_sampling(&profile->sampling);
	if (prediction && prediction->samplers.kind == EVENT_MULTIPLEXES)
		output_line(stdout, "  Sampling multiplexes: %s", prediction->samplers.reason);
	return status == EXIT_SUCCESS ? print_devices(profile) : status;
}

static void write_counters(struct buffer *out, const struct profile *part)
{
	json_begin_array(out, "events");
	for (size_t i = 0; i < part->events.count; i++) {
		const struct pmud_event *event = &part->events.events[i];

		json_begin_object(out, NULL);
		json_write_string(out, "name", event->name);
		json_write_string(out, "unit", event->unit[0] != '\0' ? event->unit : NULL);
		json_write_string(out, "file", event->origin);
		if (part->device_kind == DEVICE_HERMON && i > 0)
			json_write_count(out, "number", event->attr.config);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_counts(struct buffer *out, const struct profile *profile)
{
	if (profile->device_kind == DEVICE_PERF)
		event_list_write_json(out, &profile->events);
	else
		write_counters(out, profile);
	json_begin_array(out, "metrics");
	for (const struct metric *metric = profile->metrics;
	     metric < profile->metrics + profile->n_metrics; metric++) {
		json_begin_object(out, NULL);
		json_write_string(out, "name", metric->name);
		json_write_string(out, "expression", metric->text);
		json_write_float(out, "scale", metric->scale);
		json_write_string(out, "unit", metric->unit[0] != '\0' ? metric->unit : NULL);
		json_begin_array(out, "events");
		for (size_t i = 0; i < metric->n_inputs; i++)
			json_write_string(out, NULL,
			                  profile->events.events[metric->inputs[i]].name);
		json_end_array(out);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_plan(struct buffer *out, const struct pmud_event_list *events,
                       const struct fit_prediction *prediction)
{
	json_begin_object(out, "plan");
	json_write_bool(out, "tried", prediction->tried);
	json_write_string(out, "samplingFit", fit_kind_name(prediction->samplers.kind));
	json_write_string(out, "samplingReason", prediction->samplers.reason);
	json_begin_array(out, "counters");
	for (size_t i = 0; i < events->count; i++) {
		json_begin_object(out, NULL);
		json_write_string(out, "name", events->events[i].name);
		json_write_string(out, "group", event_group_name(events, &events->events[i]));
		json_write_bool(out, "hidden", events->events[i].hidden);
		json_write_string(out, "fit", fit_kind_name(prediction->items[i].kind));
		json_write_string(out, "reason", prediction->items[i].reason);
		json_end_object(out);
	}
	json_end_array(out);
	json_end_object(out);
}

static void write_access(struct buffer *out, const struct access_section *access)
{
	json_begin_object(out, "access");
	json_begin_array(out, "readers");
	for (size_t i = 0; i < access->n_readers; i++) {
		json_begin_object(out, NULL);
		json_write_string(out, "key", access->readers[i].is_group ? "Group" : "User");
		json_write_string(out, "name", access->readers[i].name);
		json_write_count(out, "id", access->readers[i].id);
		json_end_object(out);
	}
	json_end_array(out);
	json_write_bool(out, "self", access->self);
	json_end_object(out);
}

void summary_write_counts(struct buffer *out, const struct profile *profile,
                          const struct fit_prediction *prediction)
{
	write_counts(out, profile);
	if (prediction)
		write_plan(out, &profile->events, prediction);

	json_begin_array(out, "devices");
	for (size_t i = 0; i < profile->n_devices; i++) {
		json_begin_object(out, NULL);
		json_write_string(out, "device", profile->devices[i]->device);
		write_counts(out, profile->devices[i]);
		json_end_object(out);
	}
	json_end_array(out);
}

void summary_write_json(struct buffer *out, const struct profile_summary *summary)
{
	const struct profile *profile = summary->profile;

	json_write_string(out, "name", profile->name);
	json_write_bool(out, "forThisCpu", is_for_this_cpu(summary));

	json_begin_array(out, "selectors");
	for (size_t i = 0; i < profile->match.n_selectors; i++) {
		json_begin_object(out, NULL);
		json_write_string(out, "key", selector_key_name(profile->match.selectors[i].key));
		json_write_string(out, "pattern", profile->match.selectors[i].pattern.text);
		json_end_object(out);
	}
	for (size_t i = 0; profile->rdma && i < profile->rdma->n_ports; i++) {
		json_begin_object(out, NULL);
		json_write_string(out, "key", "Port");
		json_write_string(out, "pattern", profile->rdma->ports[i].glob);
		json_end_object(out);
	}
	json_end_array(out);

	write_access(out, &profile->access);
	summary_write_counts(out, profile, summary->prediction);
	write_sampling(out, &profile->sampling);
}
