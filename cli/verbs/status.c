#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/common/sampling.h"
#include "cli/common/table.h"
#include "cli/common/verb.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/client/varlink.h"

#include <inttypes.h>

static struct number_text member_number(const json_t *object, const char *key)
{
	return number_exact((uint64_t)member_integer(object, key));
}

static void add_pmus(struct table *table, const json_t *host)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const json_t *pmus = json_object_get(host, "corePmus");
	const char *self_test = member_string(host, "selfTest");

	for (size_t i = 0; i < json_array_size(pmus); i++)
		buffer_printf(&text, "%s%s", i > 0 ? ", " : "",
		              json_string_value(json_array_get(pmus, i)));
	if (text.length == 0)
		buffer_puts(&text, "none, so only software events count");
	else if (json_is_true(json_object_get(host, "nmiWatchdog")))
		buffer_puts(&text, "; the NMI watchdog holds a counter");
	if (!text_equal(self_test, "notRun"))
		buffer_printf(&text, "; self-test %s", self_test);

	table_add(table, "Hardware PMU:");
	table_add(table, "%s", buffer_text(&text));
	if (*member_string(host, "tables") != '\0') {
		table_add(table, "Intel's tables:");
		table_add(table, "%s", member_string(host, "tables"));
	}
}

static void add_memory(struct table *table, const json_t *memory)
{
	const double mebibytes = (double)member_integer(memory, "bytes") / (1 << 20);

	table_add(table, "Kernel memory:");
	if (member_integer(memory, "entriesMaximum") == 0)
		table_add(table, "%.1f MiB", mebibytes);
	else
		table_add(table, "%.1f MiB; BPF map at %s of %s entries, capped at %.1f MiB",
		          mebibytes, member_number(memory, "entries").text,
		          member_number(memory, "entriesMaximum").text,
		          (double)member_integer(memory, "maximum") / (1 << 20));
}

static void add_holders(struct table *table, const json_t *holders)
{
	const int64_t now_ns = (int64_t)clock_now_ns(CLOCK_REALTIME);

	for (size_t i = 0; i < json_array_size(holders); i++) {
		const json_t *holder = json_array_get(holders, i);

		table_add(table, "PMU held by:");
		table_add(
			table, "PID %" PRId64 ", for %s: %s", member_integer(holder, "pid"),
			number_duration((double)(now_ns - member_integer(holder, "sinceNs"))).text,
			member_string(holder, "purpose"));
	}
}

static int print_host(const json_t *status)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "ll" };
	const json_t *host = json_object_get(status, "host");
	const json_t *cgroups = json_object_get(status, "cgroups");
	const json_t *descriptors = json_object_get(status, "descriptors");

	table_add(&table, "Daemon:");
	table_add(&table, "pmud %s, PID %" PRId64, member_string(status, "version"),
	          member_integer(status, "pid"));
	table_add(&table, "CPU:");
	table_add(&table, "%s, %s online", member_string(host, "cpu"),
	          member_number(host, "onlineCpus").text);
	add_pmus(&table, host);
	table_add(&table, "s390 RI:");
	table_add(&table, "runtime instrumentation is %s",
	          json_is_true(json_object_get(host, "runtimeInstrumentation"))
	                  ? "available, though pmud has never been run with it"
	                  : "not available on this processor");
	table_add(&table, "CGroups:");
	table_add(&table, "%s counted, %s gone, %s too brief to count, under %s",
	          member_number(cgroups, "counted").text, member_number(cgroups, "gone").text,
	          member_number(cgroups, "missed").text, member_string(host, "cgroupMount"));
	if (json_integer_value(json_object_get(status, "hiddenSwitches")) > 0) {
		table_add(&table, "Hidden switches:");
		table_add(&table, "%s not shown to BPF, and made up from the tasks' CPU time",
		          member_number(status, "hiddenSwitches").text);
	}
	table_add(&table, "Descriptors:");
	table_add(&table, "%s in counters, %s needed in all, limit %s",
	          member_number(descriptors, "used").text,
	          member_number(descriptors, "needed").text,
	          member_number(descriptors, "limit").text);
	add_memory(&table, json_object_get(status, "kernelMemory"));
	add_holders(&table, json_object_get(status, "holders"));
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

static const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static void add_selector(struct table *table, const json_t *selector)
{
	const int64_t cgroups = member_integer(selector, "cgroups");

	table_add(table, "%s=%s", member_string(selector, "key"),
	          member_string(selector, "pattern"));
	if (json_is_true(json_object_get(selector, "mayMatchMore")))
		table_add(table,
		          "matches %" PRId64 " counted cgroup%s, and perhaps some past MaxCGroups=",
		          cgroups, plural(cgroups));
	else if (cgroups == 0)
		table_add(table, "matches nothing");
	else
		table_add(table, "matches %" PRId64 " cgroup%s", cgroups, plural(cgroups));
}

static void put_readers(struct buffer *out, const char *kind, const json_t *ids)
{
	for (size_t i = 0; i < json_array_size(ids); i++)
		buffer_printf(out, ", %s %lld", kind, json_integer_value(json_array_get(ids, i)));
}

static void add_access(struct table *table, const json_t *access)
{
	_cleanup_(buffer_deinit) struct buffer others = {};

	put_readers(&others, "UID", json_object_get(access, "uids"));
	put_readers(&others, "GID", json_object_get(access, "gids"));
	if (json_is_true(json_object_get(access, "self")))
		buffer_puts(&others, ", Self=yes");
	table_add(table, "Access");
	table_add(table, "root, the group pmud%s", buffer_text(&others));
	table->failed |= others.failed;
}

static void add_event(struct table *table, const json_t *event)
{
	const json_t *states = json_object_get(event, "states");
	const char *noun = json_is_true(json_object_get(event, "onDevices")) ? "device" : "cgroup";

	for (size_t i = 0; i < json_array_size(states); i++) {
		const json_t *state = json_array_get(states, i);
		const int64_t count = member_integer(state, "cgroups");

		table_add(table, "%s", member_string(event, "name"));
		if (json_object_get(state, "reason"))
			table_add(table, "%s in %s%s: %s", member_string(state, "state"),
			          member_string(state, "example"), count > 1 ? " and others" : "",
			          member_string(state, "reason"));
		else
			table_add(table, "%s in %" PRId64 " %s%s", member_string(state, "state"),
			          count, noun, plural(count));
	}
}

static bool same_forecast(const json_t *a, const json_t *b)
{
	return text_equal(member_string(a, "fit"), member_string(b, "fit")) &&
	       text_equal(member_string(a, "fitReason"), member_string(b, "fitReason"));
}

/* One row for all the events that fare alike, when the first of them is given. */
static void add_forecast(struct table *table, const json_t *events, size_t first)
{
	static const char *const headings[][2] = {
		{ "fits", "Will fit" },
		{ "multiplexes", "Will multiplex" },
		{ "never", "Can never run" },
	};
	_cleanup_(buffer_deinit) struct buffer names = {};
	const json_t *model = json_array_get(events, first);
	const char *reason = member_string(model, "fitReason");

	for (size_t i = 0; i < json_array_size(events); i++) {
		if (!same_forecast(json_array_get(events, i), model))
			continue;
		if (i < first)
			return;
		buffer_printf(&names, "%s%s", i > first ? ", " : "",
		              member_string(json_array_get(events, i), "name"));
	}
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++) {
		if (!text_equal(member_string(model, "fit"), headings[i][0]))
			continue;
		table_add(table, "%s", headings[i][1]);
		table_add(table, "%s%s%s", buffer_text(&names), *reason != '\0' ? ": " : "",
		          reason);
	}
}

static int print_profile(const json_t *profile)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "ll", .indent = "  " };
	const json_t *selectors = json_object_get(profile, "selectors");
	const json_t *devices = json_object_get(profile, "devices");
	const json_t *events = json_object_get(profile, "events");

	putchar('\n');
	output_line(stdout, "Profile %s (%s): %s", member_string(profile, "name"),
	            json_object_get(profile, "file") ? member_string(profile, "file") : "no file",
	            explain_state(member_string(profile, "state")));
	output_problems(stdout, "  ", json_object_get(profile, "problems"));
	if (json_object_get(profile, "backend")) {
		table_add(&table, "Back end");
		table_add(&table, "%s, because %s", member_string(profile, "backend"),
		          member_string(profile, "backendReason"));
	}
	for (size_t i = 0; i < json_array_size(selectors); i++)
		add_selector(&table, json_array_get(selectors, i));
	if (json_object_get(profile, "access"))
		add_access(&table, json_object_get(profile, "access"));
	for (size_t i = 0; i < json_array_size(devices); i++) {
		table_add(&table, "Device");
		table_add(&table, "%s", json_string_value(json_array_get(devices, i)));
	}
	for (size_t i = 0; i < json_array_size(events); i++)
		add_forecast(&table, events, i);
	for (size_t i = 0; i < json_array_size(events); i++)
		add_event(&table, json_array_get(events, i));
	return table_print(&table, false);
}

static int run(const struct invocation *invocation)
{
	_cleanup_(varlink_deinit) struct varlink link = VARLINK_EMPTY;
	_cleanup_json_ json_t *reply = NULL;
	struct pmud_error error;

	if (varlink_connect(&link, invocation->socket, &error) < 0 ||
	    varlink_call(&link, "io.pmud.status.GetStatus", &reply, &error) < 0)
		return output_failure("%s", error.message);
	if (invocation->json)
		return output_json(reply);

	const json_t *profiles = json_object_get(reply, "profiles");
	int status = print_host(reply);

	output_problems(stdout, "", json_object_get(reply, "problems"));
	if (json_array_size(profiles) == 0)
		puts("\nThere are no profiles. See pmud.profile(5).");
	for (size_t i = 0; status == EXIT_SUCCESS && i < json_array_size(profiles); i++)
		status = print_profile(json_array_get(profiles, i));
	return status == EXIT_SUCCESS ? sampling_print_status(json_object_get(reply, "sampling"))
	                              : status;
}

const struct verb status_verb = {
	.name = "status",
	.synopsis = "",
	.summary = "show the hardware, the profiles, and what is starved or unmatched",
	.examples = "pmuctl status",
	.run = run,
};
