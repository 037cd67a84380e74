#include "cli/common/sampling.h"

#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/common/table.h"
#include "lib/base/json-writer.h"

#include <inttypes.h>

void sampling_print_sections(const struct sampling_sections *sections, const char *indent)
{
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		const struct sampling_request *request = &sections->of[kind].request;
		_cleanup_(buffer_deinit) struct buffer terms = {};

		if (sections->of[kind].line == 0)
			continue;
		if (request->period > 0)
			buffer_printf(&terms, "one sample in %s",
			              number_of(request->period, "event").text);
		else
			buffer_printf(&terms, "%s a second on each CPU",
			              number_of(request->frequency, "sample").text);
		if (request->min_latency > 0)
			buffer_printf(&terms, ", loads from %s",
			              number_of(request->min_latency, "cycle").text);
		if (request->lbr_call_stack)
			buffer_puts(&terms, ", LBR call stacks");
		if (kind == SAMPLE_BRANCHES)
			buffer_puts(&terms, ", filter ");
		branch_filter_format(&terms, request->branch_filter);

		output_line(stdout, "%s[%s] %s, %s", indent, sample_kinds[kind].section,
		            request->event ? request->event : "the best event that the host has",
		            buffer_text(&terms));
	}
}

void sampling_write_sections(struct buffer *out, const struct sampling_sections *sections)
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

static struct number_text exact(const json_t *object, const char *key)
{
	return number_exact((uint64_t)member_integer(object, key));
}

static double percent(const json_t *object, const char *key)
{
	return 100 * json_number_value(json_object_get(object, key));
}

static void add_each(struct table *table, const char *label, const json_t *strings)
{
	for (size_t i = 0; i < json_array_size(strings); i++) {
		table_add(table, "%s", label);
		table_add(table, "%s", json_string_value(json_array_get(strings, i)));
	}
}

static void add_joined(struct table *table, const char *label, const json_t *strings)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	for (size_t i = 0; i < json_array_size(strings); i++)
		buffer_printf(&text, "%s%s", i > 0 ? ", " : "",
		              json_string_value(json_array_get(strings, i)));
	table_add(table, "%s", label);
	table_add(table, "%s", buffer_text(&text));
}

static void add_terms(struct table *table, const json_t *sampler)
{
	const json_t *request = json_object_get(sampler, "request");
	_cleanup_(buffer_deinit) struct buffer text = {};

	if (json_object_get(request, "period"))
		buffer_printf(&text, "one sample in %s",
		              number_of((uint64_t)member_integer(request, "period"), "event").text);
	else
		buffer_printf(&text, "%s a second on each CPU", exact(request, "frequency").text);
	if (member_integer(sampler, "slowdown") > 1)
		buffer_printf(&text,
		              ", slowed to 1/%s by CPUBudget=", exact(sampler, "slowdown").text);
	if (percent(sampler, "running") > 0 && percent(sampler, "running") < 99)
		buffer_printf(&text, ", on the hardware %.0f%% of the time",
		              percent(sampler, "running"));
	table_add(table, "Rate");
	table_add(table, "%s", buffer_text(&text));

	if (json_object_get(request, "filter")) {
		table_add(table, "Filter");
		table_add(table, "%s", member_string(request, "filter"));
	}
}

static int print_sampler(const json_t *sampler)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "ll", .indent = "  " };
	const char *reason = member_string(sampler, "reason");

	putchar('\n');
	output_line(stdout, "Sampler of %s: %s%s%s",
	            member_string(json_object_get(sampler, "request"), "kind"),
	            member_string(sampler, "state"), *reason != '\0' ? ": " : "", reason);
	add_joined(&table, "Profiles", json_object_get(sampler, "profiles"));
	if (!json_object_get(sampler, "name"))
		return table_print(&table, false);

	add_joined(&table, "Events", json_object_get(sampler, "events"));
	table_add(&table, "With");
	table_add(&table, "%s", member_string(sampler, "description"));
	add_terms(&table, sampler);
	table_add(&table, "Covers");
	if (member_integer(sampler, "cgroups") == 0)
		table_add(&table, "no cgroup");
	else
		table_add(&table, "%s cgroup%s", exact(sampler, "cgroups").text,
		          member_integer(sampler, "cgroups") == 1 ? "" : "s");
	table_add(&table, "Samples");
	table_add(&table, "%s stored of %s on the host, %s lost, throttled %s",
	          exact(sampler, "stored").text, exact(sampler, "received").text,
	          exact(sampler, "lost").text,
	          number_of((uint64_t)member_integer(sampler, "throttled"), "time").text);
	add_each(&table, "Note", json_object_get(sampler, "notes"));
	return table_print(&table, false);
}

static int print_history(const json_t *status)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "ll", .indent = "  " };
	const json_t *history = json_object_get(status, "history");

	printf("\nHistory of the last %s\n",
	       number_duration((double)member_integer(history, "spanNs")).text);
	table_add(&table, "Samples");
	table_add(&table, "%s in %.1f of %.1f MiB, %s dropped for room",
	          exact(history, "samples").text,
	          (double)member_integer(history, "bytes") / (1 << 20),
	          (double)member_integer(history, "bytesMaximum") / (1 << 20),
	          exact(history, "evicted").text);
	table_add(&table, "Binaries");
	table_add(&table, "the symbols of %s in %.1f of %.1f MiB", exact(history, "binaries").text,
	          (double)member_integer(history, "symbolBytes") / (1 << 20),
	          (double)member_integer(history, "symbolBytesMaximum") / (1 << 20));
	if (json_is_number(json_object_get(status, "cpuLoad"))) {
		table_add(&table, "Cost");
		table_add(&table, "%.2f%% of a CPU, with a budget of %g%%",
		          percent(status, "cpuLoad"), percent(status, "cpuBudget"));
	}
	if (member_integer(status, "processRecordsLost") > 0) {
		table_add(&table, "Lost");
		table_add(
			&table, "%s about processes and cgroups",
			number_of((uint64_t)member_integer(status, "processRecordsLost"), "record")
				.text);
	}
	add_each(&table, "Problem", json_object_get(status, "problems"));
	return table_print(&table, false);
}

int sampling_print_status(const json_t *status)
{
	const json_t *samplers = json_object_get(status, "samplers");
	int result = EXIT_SUCCESS;

	for (size_t i = 0; result == EXIT_SUCCESS && i < json_array_size(samplers); i++)
		result = print_sampler(json_array_get(samplers, i));
	return result == EXIT_SUCCESS && json_array_size(samplers) > 0 ? print_history(status)
	                                                               : result;
}
