#include "cli/topdown/pass.h"

#include "cli/common/output.h"
#include "lib/base/clock.h"
#include "lib/base/json-writer.h"

#include <sys/param.h>

/* The name of the metric that gives the cgroup's CPU time in the pass. */
#define CPU_TIME "topdown_cpu_ns"

/* With less CPU time than these, a cgroup is idle, or its shares are rough. */
#define IDLE_NS (1 * NS_PER_MS)
#define ROUGH_NS (20 * NS_PER_MS)

/* A pass that lacks values goes on in steps, for up to as long again, or EXTRA_MIN_NS. */
#define EXTRA_STEP_NS (20 * NS_PER_MS)
#define EXTRA_MIN_NS (500 * NS_PER_MS)

struct topdown_pass {
	struct topdown_run *run;
	json_t *metrics;
	struct live_profile profile;
	/* The latest reply to Read, and its one reading, which is NULL if the cgroup has gone. */
	json_t *reply;
	const json_t *reading;
	/* The values so far, by name. */
	json_t *values;
};

static void pass_deinit(struct topdown_pass *pass)
{
	live_profile_deinit(&pass->profile);
	json_decref(pass->reply);
	json_decref(pass->values);
}

static int install(struct topdown_pass *pass)
{
	struct live_profile *profile = &pass->profile;
	const char *name = NULL;
	json_t *text = NULL;

	live_profile_match(profile, pass->run->cgroup);
	buffer_puts(&profile->text, "[Count]\n");
	live_profile_add(profile, "Metric", CPU_TIME " = cpu-clock");
	json_object_foreach(pass->metrics, name, text)
		live_profile_add(profile, "Metric", json_string_value(text));
	return live_profile_install(profile, pass->run->invocation->socket, false);
}

static int read_cgroup(struct topdown_pass *pass)
{
	_cleanup_(buffer_deinit) struct buffer call = {};
	struct topdown_run *run = pass->run;

	json_begin_object(&call, NULL);
	json_write_string(&call, "profile", pass->profile.name);
	json_end_object(&call);
	if (call.failed)
		return output_failure("out of memory");

	json_decref(TAKE(pass->reply));
	pass->reading = NULL;
	if (invocation_call(run->invocation, "io.pmud.counters.Read", buffer_text(&call),
	                    &pass->reply) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	const size_t count = member_size(pass->reply, "readings");
	const json_t *first = member_item(pass->reply, "readings", 0);

	if (run->path) {
		MEMBER_FOREACH(reading, pass->reply, "readings")
			if (member_is(reading, "cgroup", run->path))
				pass->reading = reading;
		run->stopped |= !pass->reading;
		return pass->reading
		               ? EXIT_SUCCESS
		               : topdown_run_note(run, "The cgroup ended during the measurement.");
	}
	if (count == 0)
		return output_failure("no cgroup matches '%s'", run->cgroup);
	if (count > 1)
		return output_failure(
			"'%s' matches %zu cgroups, such as %s; name one, or their parent",
			run->cgroup, count, member_string(first, "cgroup"));
	pass->reading = first;
	run->reading = json_incref((json_t *)first);
	run->path = strdup(member_string(first, "cgroup"));
	return run->path ? EXIT_SUCCESS : output_failure("out of memory");
}

/* A value of an earlier reading stays if this one has none. */
static int read_values(struct topdown_pass *pass)
{
	const int status = read_cgroup(pass);

	MEMBER_FOREACH(metric, pass->reading, "metrics") {
		json_t *value = json_object_get(metric, "value");

		if (json_is_number(value) &&
		    json_object_set(pass->values, member_string(metric, "name"), value) < 0)
			return output_failure("out of memory");
	}
	return status;
}

static bool is_idle(const struct topdown_pass *pass)
{
	return member_number(pass->values, CPU_TIME) < (double)IDLE_NS;
}

static bool lacks_values(const struct topdown_pass *pass)
{
	const char *name = NULL;
	json_t *text = NULL;

	json_object_foreach(pass->metrics, name, text)
		if (!json_object_get(pass->values, name))
			return true;
	return false;
}

/* What is wrong with the first counter that has no usable value, or NULL. */
static const char *counter_fault(const struct topdown_pass *pass)
{
	MEMBER_FOREACH(counter, pass->reading, "counters")
		if (*member_string(counter, "reason") != '\0')
			return member_string(counter, "reason");
	return NULL;
}

/* Values come with time if the cgroup has yet to run, or its events take turns on the PMU. */
static bool more_time_may_help(const struct topdown_pass *pass)
{
	MEMBER_FOREACH(counter, pass->reading, "counters")
		if (member_is(counter, "state", "estimated") ||
		    member_is(counter, "state", "partial") ||
		    member_is(counter, "state", "notScheduled"))
			return true;
	return is_idle(pass) && !counter_fault(pass);
}

static const char *why_no_value(const struct topdown_pass *pass)
{
	if (counter_fault(pass))
		return counter_fault(pass);
	if (is_idle(pass))
		return "the cgroup did not run while this was measured";
	return "its formula divides by events that did not occur, or were not counted";
}

static int store_values(const struct topdown_pass *pass)
{
	const char *name = NULL;
	json_t *text = NULL;

	json_object_foreach(pass->metrics, name, text) {
		json_t *value = json_incref(json_object_get(pass->values, name));

		if (json_object_set_new(pass->run->values, name,
		                        value ?: json_string(why_no_value(pass))) < 0)
			return output_failure("out of memory");
	}
	if (!(member_number(pass->values, CPU_TIME) < (double)ROUGH_NS))
		return EXIT_SUCCESS;
	return topdown_run_note(pass->run,
	                        "The cgroup ran for less than %s in some step, so the shares are "
	                        "rough; a longer --for helps.",
	                        number_duration((double)ROUGH_NS).text);
}

static int wait_and_read(struct topdown_pass *pass, uint64_t span_ns)
{
	const int status = topdown_run_wait(pass->run, &pass->profile, span_ns);

	return status == EXIT_SUCCESS ? read_values(pass) : status;
}

int topdown_pass_measure(struct topdown_run *run, json_t *metrics, uint64_t span_ns, bool *ret_idle)
{
	_cleanup_(pass_deinit) struct topdown_pass pass = { .run = run,
		                                            .metrics = metrics,
		                                            .profile = LIVE_PROFILE_EMPTY,
		                                            .values = json_object() };
	int status = pass.values ? install(&pass) : output_failure("out of memory");

	/* Find out before waiting whether there is such a cgroup. */
	if (status == EXIT_SUCCESS)
		status = read_cgroup(&pass);
	if (status != EXIT_SUCCESS || !pass.reading)
		return status;

	status = wait_and_read(&pass, span_ns);

	const uint64_t extra_ns = MAX(span_ns, EXTRA_MIN_NS);
	const uint64_t ended_ns = clock_now_ns(CLOCK_MONOTONIC);

	while (status == EXIT_SUCCESS && !run->stopped && lacks_values(&pass) &&
	       more_time_may_help(&pass) && clock_now_ns(CLOCK_MONOTONIC) - ended_ns < extra_ns)
		status = wait_and_read(&pass, EXTRA_STEP_NS);

	*ret_idle = is_idle(&pass) && !counter_fault(&pass);
	return status == EXIT_SUCCESS ? store_values(&pass) : status;
}
