/* pmuctl status: prints the reply of io.pmud.status.GetStatus: host, profiles and samplers. */
#include "cli/common/output.h"
#include "cli/common/reason.h"
#include "cli/common/table.h"
#include "cli/common/verb.h"
#include "lib/base/array.h"
#include "lib/base/timestamp.h"
#include "lib/client/varlink.h"

#include <inttypes.h>

static double mebibytes(const json_t *object, const char *key)
{
	return (double)member_integer(object, key) / (1 << 20);
}

/* A row for each string of the array. */
static void add_each(struct table *table, const char *label, const json_t *object, const char *key)
{
	MEMBER_FOREACH(item, object, key)
		table_add_pair(table, label, "%s", json_string_value(item));
}

static void join_strings(struct buffer *out, const json_t *object, const char *key)
{
	MEMBER_FOREACH(item, object, key)
		buffer_printf(out, "%s%s", out->length > 0 ? ", " : "", json_string_value(item));
}

static void add_pmus(struct table *table, const json_t *host)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	const char *self_test = member_string(host, "selfTest");

	join_strings(&text, host, "corePmus");
	if (text.length == 0)
		buffer_puts(&text, "none, so only software events count; a hypervisor may be able "
		                   "to expose one");
	else if (member_bool(host, "nmiWatchdog"))
		buffer_puts(&text, "; the NMI watchdog holds a counter");
	if (!text_equal(self_test, "notRun"))
		buffer_printf(&text, "; self-test %s", self_test);

	table_add_pair(table, "Hardware PMU:", "%s", buffer_text(&text));
	if (*member_string(host, "tables") != '\0')
		table_add_pair(table, "Intel's tables:", "%s", member_string(host, "tables"));
}

static void add_memory(struct table *table, const json_t *memory)
{
	table_add(table, "Kernel memory:");
	if (member_integer(memory, "entriesMaximum") == 0)
		table_add(table, "%.1f MiB", mebibytes(memory, "bytes"));
	else
		table_add(table, "%.1f MiB; BPF map at %s of %s entries, capped at %.1f MiB",
		          mebibytes(memory, "bytes"), member_exact(memory, "entries").text,
		          member_exact(memory, "entriesMaximum").text,
		          mebibytes(memory, "maximum"));
}

static void add_holders(struct table *table, const json_t *status)
{
	const int64_t now_ns = (int64_t)clock_now_ns(CLOCK_REALTIME);

	MEMBER_FOREACH(holder, status, "holders") {
		const int64_t held_ns = now_ns - member_integer(holder, "sinceNs");

		table_add_pair(table, "PMU held by:", "PID %" PRId64 ", for %s: %s",
		               member_integer(holder, "pid"), number_duration((double)held_ns).text,
		               member_string(holder, "purpose"));
	}
}

/* Why it is not being written is among the problems. */
static void add_history(struct table *table, const json_t *history)
{
	const uint64_t oldest_ns = (uint64_t)member_integer(history, "oldestNs");
	const char *state = member_string(history, "state");

	if (!history)
		return;
	if (text_equal(state, "off")) {
		table_add_pair(table, "History:", "off, since %s",
		               member_string(history, "reason"));
		return;
	}
	table_add_pair(table, "History:", "%s%s%s, %.1f of %.1f MiB in %s", state,
	               oldest_ns > 0 ? ", back to " : "",
	               oldest_ns > 0 ? timestamp_format(oldest_ns).text : "",
	               mebibytes(history, "bytes"), mebibytes(history, "maximum"),
	               member_string(history, "directory"));
}

static int print_host(const json_t *status)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "ll" };
	const json_t *host = json_object_get(status, "host");
	const json_t *cgroups = json_object_get(status, "cgroups");
	const json_t *descriptors = json_object_get(status, "descriptors");

	table_add_pair(&table, "Daemon:", "pmud %s, PID %" PRId64, member_string(status, "version"),
	               member_integer(status, "pid"));
	table_add_pair(&table, "CPU:", "%s, %s online", member_string(host, "cpu"),
	               member_exact(host, "onlineCpus").text);
	add_pmus(&table, host);
	table_add_pair(&table, "s390 RI:", "runtime instrumentation is %s",
	               member_bool(host, "runtimeInstrumentation")
	                       ? "available, though pmud has never been run with it"
	                       : "not available on this processor");
	table_add_pair(&table, "CGroups:", "%s counted, %s gone, %s too brief to count, under %s",
	               member_exact(cgroups, "counted").text, member_exact(cgroups, "gone").text,
	               member_exact(cgroups, "missed").text, member_string(host, "cgroupMount"));
	if (member_integer(status, "hiddenSwitches") > 0)
		table_add_pair(&table, "Hidden switches:",
		               "%s not shown to BPF, and made up from the tasks' CPU time",
		               member_exact(status, "hiddenSwitches").text);
	table_add_pair(&table, "Descriptors:", "%s in counters, %s needed in all, limit %s",
	               member_exact(descriptors, "used").text,
	               member_exact(descriptors, "needed").text,
	               member_exact(descriptors, "limit").text);
	add_memory(&table, json_object_get(status, "kernelMemory"));
	add_history(&table, json_object_get(status, "history"));
	add_holders(&table, status);
	return table_print(&table, false);
}

static const char *explain_state(const char *state)
{
	if (text_equal(state, "stale"))
		return "stale: the file is unusable, and its last good version runs";
	if (text_equal(state, "live"))
		return "live: it ends when its client leaves";
	if (text_equal(state, "broken"))
		return "broken: the file is unusable";
	return text_equal(state, "otherCpu") ? "not running: CPU= names other processors" : state;
}

static void add_selector(struct table *table, const json_t *selector)
{
	const uint64_t cgroups = (uint64_t)member_integer(selector, "cgroups");

	table_add(table, "%s=%s", member_string(selector, "key"),
	          member_string(selector, "pattern"));
	if (member_bool(selector, "mayMatchMore"))
		table_add(table, "matches %s, and perhaps some past MaxCGroups=",
		          number_of(cgroups, "counted cgroup").text);
	else if (cgroups == 0)
		table_add(table, "matches nothing");
	else
		table_add(table, "matches %s", number_of(cgroups, "cgroup").text);
}

static void add_access(struct table *table, const json_t *access)
{
	_cleanup_(buffer_deinit) struct buffer others = {};

	MEMBER_FOREACH(uid, access, "uids")
		buffer_printf(&others, ", UID %lld", json_integer_value(uid));
	MEMBER_FOREACH(gid, access, "gids")
		buffer_printf(&others, ", GID %lld", json_integer_value(gid));
	if (member_bool(access, "self"))
		buffer_puts(&others, ", Self=yes");
	table_add_pair(table, "Access", "root, the group pmud%s", buffer_text(&others));
	table->failed |= others.failed;
}

/* NULL if the reason is the lack of a PMU, and that has been said. */
static const char *unless_said(const char *reason, bool *said_no_pmu)
{
	if (!reason_is_no_pmu(reason))
		return reason;
	if (*said_no_pmu)
		return NULL;
	*said_no_pmu = true;
	return REASON_NO_PMU;
}

/* reasons has those of the profile's earlier events, which are not repeated. */
static void add_fault(struct table *table, struct reason_list *reasons, const char *name,
                      const json_t *state, const char *reason)
{
	const char *first = NULL;

	table->failed |= reason_list_add(reasons, name, reason, &first) < 0;

	const bool is_new = !first || text_equal(first, name);

	table_add(table, "%s in %s%s: %s%s", member_string(state, "state"),
	          member_string(state, "example"),
	          member_integer(state, "cgroups") > 1 ? " and others" : "",
	          is_new ? "" : "as for ", is_new ? reason : first);
}

static void add_event(struct table *table, struct reason_list *reasons, const json_t *event,
                      bool *said_no_pmu)
{
	const char *noun = member_bool(event, "onDevices") ? "device" : "cgroup";
	const char *name = member_string(event, "name");

	MEMBER_FOREACH(state, event, "states") {
		const char *reason = unless_said(member_string(state, "reason"), said_no_pmu);

		table_add(table, "%s", name);
		if (reason && *reason != '\0')
			add_fault(table, reasons, name, state, reason);
		else
			table_add(table, "%s in %s", member_string(state, "state"),
			          member_count_of(state, "cgroups", noun).text);
	}
}

static bool same_prediction(const json_t *a, const json_t *b)
{
	return member_is(a, "fit", member_string(b, "fit")) &&
	       member_is(a, "fitReason", member_string(b, "fitReason"));
}

/*
 * Adds one row for all the events whose predicted fit on the PMU equals that of events[first]. Adds
 * nothing if an earlier event has that prediction, since the row then exists.
 */
static void add_prediction(struct table *table, const json_t *events, size_t first,
                           bool *said_no_pmu)
{
	static const char *const headings[][2] = {
		{ "fits", "Will fit" },
		{ "multiplexes", "Will multiplex" },
		{ "never", "Can never run" },
	};
	_cleanup_(buffer_deinit) struct buffer names = {};
	const json_t *event = json_array_get(events, first);

	for (size_t i = 0; i < json_array_size(events); i++) {
		if (!same_prediction(json_array_get(events, i), event))
			continue;
		if (i < first)
			return;
		buffer_printf(&names, "%s%s", i > first ? ", " : "",
		              member_string(json_array_get(events, i), "name"));
	}

	const char *reason = unless_said(member_string(event, "fitReason"), said_no_pmu) ?: "";

	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		if (member_is(event, "fit", headings[i][0]))
			table_add_pair(table, headings[i][1], "%s%s%s", buffer_text(&names),
			               *reason != '\0' ? ": " : "", reason);
}

static int print_profile(const json_t *profile, bool *said_no_pmu)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "ll", .indent = "  " };
	_cleanup_(reason_list_deinit) struct reason_list reasons = {};
	const json_t *events = json_object_get(profile, "events");

	putchar('\n');
	output_line(stdout, "Profile %s (%s): %s", member_string(profile, "name"),
	            json_object_get(profile, "file") ? member_string(profile, "file") : "no file",
	            explain_state(member_string(profile, "state")));
	output_problems(stdout, "  ", profile);
	if (json_object_get(profile, "backend"))
		table_add_pair(&table, "Back end", "%s, because %s",
		               member_string(profile, "backend"),
		               member_string(profile, "backendReason"));
	MEMBER_FOREACH(selector, profile, "selectors")
		add_selector(&table, selector);
	if (json_object_get(profile, "access"))
		add_access(&table, json_object_get(profile, "access"));
	add_each(&table, "Device", profile, "devices");
	for (size_t i = 0; i < json_array_size(events); i++)
		add_prediction(&table, events, i, said_no_pmu);
	MEMBER_FOREACH(event, profile, "events")
		add_event(&table, &reasons, event, said_no_pmu);
	return table_print(&table, false);
}

static double percent(const json_t *object, const char *key)
{
	return 100 * member_number(object, key);
}

static void add_joined(struct table *table, const char *label, const json_t *object,
                       const char *key)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	join_strings(&text, object, key);
	table_add_pair(table, label, "%s", buffer_text(&text));
}

static void add_rate(struct table *table, const json_t *sampler, const json_t *request)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const double running = percent(sampler, "running");

	if (json_object_get(request, "period"))
		buffer_printf(&text, "one sample in %s",
		              member_count_of(request, "period", "event").text);
	else
		buffer_printf(&text, "%s%s a second on each CPU",
		              member_is(request, "kind", "offcpu") ? "at most " : "",
		              member_exact(request, "frequency").text);
	if (member_integer(sampler, "slowdown") > 1)
		buffer_printf(&text, ", slowed to 1/%s by CPUBudget=",
		              member_exact(sampler, "slowdown").text);
	if (running > 0 && running < 99)
		buffer_printf(&text, ", on the hardware %.0f%% of the time", running);
	table_add_pair(table, "Rate", "%s", buffer_text(&text));
}

static int print_sampler(const json_t *sampler, bool *said_no_pmu)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "ll", .indent = "  " };
	const json_t *request = json_object_get(sampler, "request");
	const char *reason = unless_said(member_string(sampler, "reason"), said_no_pmu) ?: "";
	const uint64_t cgroups = (uint64_t)member_integer(sampler, "cgroups");

	putchar('\n');
	output_line(stdout, "Sampler of %s: %s%s%s", member_string(request, "kind"),
	            member_string(sampler, "state"), *reason != '\0' ? ": " : "", reason);
	add_joined(&table, "Profiles", sampler, "profiles");
	if (!json_object_get(sampler, "name"))
		return table_print(&table, false);

	add_joined(&table, "Events", sampler, "events");
	table_add_pair(&table, "With", "%s", member_string(sampler, "description"));
	add_rate(&table, sampler, request);
	if (json_object_get(request, "filter"))
		table_add_pair(&table, "Filter", "%s", member_string(request, "filter"));
	table_add_pair(&table, "Covers", "%s",
	               cgroups > 0 ? number_of(cgroups, "cgroup").text : "no cgroup");
	table_add_pair(&table, "Samples", "%s stored of %s received, %s lost, throttled %s",
	               member_exact(sampler, "stored").text, member_exact(sampler, "received").text,
	               member_exact(sampler, "lost").text,
	               member_count_of(sampler, "throttled", "time").text);
	add_each(&table, "Note", sampler, "notes");
	return table_print(&table, false);
}

static int print_sample_store(const json_t *sampling)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "ll", .indent = "  " };
	const json_t *store = json_object_get(sampling, "history");

	printf("\nHistory of the last %s\n",
	       number_duration((double)member_integer(store, "spanNs")).text);
	table_add_pair(&table, "Samples", "%s in %.1f of %.1f MiB, %s dropped for room",
	               member_exact(store, "samples").text, mebibytes(store, "bytes"),
	               mebibytes(store, "bytesMaximum"), member_exact(store, "evicted").text);
	table_add_pair(&table, "Binaries", "the symbols of %s in %.1f of %.1f MiB",
	               member_exact(store, "binaries").text, mebibytes(store, "symbolBytes"),
	               mebibytes(store, "symbolBytesMaximum"));
	if (member_integer(store, "unwindTables") > 0)
		table_add_pair(&table, "Unwinding", "%s in %.1f of %.1f MiB",
		               member_count_of(store, "unwindTables", "table").text,
		               mebibytes(store, "unwindBytes"),
		               mebibytes(store, "unwindBytesMaximum"));
	if (json_is_number(json_object_get(sampling, "cpuLoad")))
		table_add_pair(&table, "Cost", "%.2f%% of a CPU, with a budget of %g%%",
		               percent(sampling, "cpuLoad"), percent(sampling, "cpuBudget"));
	if (member_integer(sampling, "processRecordsLost") > 0)
		table_add_pair(&table, "Lost", "%s about processes and cgroups",
		               member_count_of(sampling, "processRecordsLost", "record").text);
	add_each(&table, "Problem", sampling, "problems");
	return table_print(&table, false);
}

static int run(const struct invocation *invocation)
{
	_cleanup_json_ json_t *reply = NULL;

	if (invocation_call(invocation, "io.pmud.status.GetStatus", "{}", &reply) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (invocation->json)
		return output_json(reply);
	if (print_host(reply) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	const json_t *sampling = json_object_get(reply, "sampling");
	bool said_no_pmu = false;

	output_problems(stdout, "", reply);
	if (member_size(reply, "profiles") == 0)
		puts("\nThere are no profiles. See pmud.profile(5).");
	MEMBER_FOREACH(profile, reply, "profiles")
		if (print_profile(profile, &said_no_pmu) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	MEMBER_FOREACH(sampler, sampling, "samplers")
		if (print_sampler(sampler, &said_no_pmu) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	return member_size(sampling, "samplers") > 0 ? print_sample_store(sampling) : EXIT_SUCCESS;
}

const struct verb status_verb = {
	.name = "status",
	.synopsis = "",
	.summary = "show the hardware, the profiles, and what is unmatched or gets no counter",
	.examples = "pmuctl status",
	.run = run,
};
