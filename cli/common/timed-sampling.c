#include "cli/common/timed-sampling.h"

#include "cli/common/output.h"
#include "cli/common/wait-loop.h"
#include "lib/base/clock.h"
#include "lib/perf/sample-kind.h"
#include "lib/sample/wait-kind.h"

#include <sys/param.h>

/*
 * In Hz. High enough to give a useful number of samples in a few seconds, and a prime so that
 * sampling does not run in step with a timer.
 */
#define FREQUENCY "997"

int timed_sampling_check(const struct invocation *invocation)
{
	if (invocation->for_ns == 0 ||
	    (!invocation->input && !time_window_is_given(&invocation->window)))
		return EXIT_SUCCESS;
	return output_misuse("--for measures the time to come, and goes with neither --since, "
	                     "--until nor --input");
}

static bool serves_profile(const json_t *sampler, const char *profile)
{
	MEMBER_FOREACH(name, sampler, "profiles")
		if (text_equal(json_string_value(name) ?: "", profile))
			return true;
	return false;
}

/* Fails at once if all of the profile's samplers are unsupported, since waiting would be useless.
 */
static int check_samplers(const struct live_profile *profile, const struct invocation *invocation)
{
	_cleanup_json_ json_t *reply = NULL;
	const char *reason = NULL;

	if (invocation_call(invocation, "io.pmud.reports.GetSamplers", "{}", &reply) !=
	    EXIT_SUCCESS)
		return EXIT_FAILURE;
	MEMBER_FOREACH(sampler, reply, "samplers") {
		if (!serves_profile(sampler, profile->name))
			continue;
		if (!member_is(sampler, "state", "unsupported"))
			return EXIT_SUCCESS;
		reason = member_string(sampler, "reason");
	}
	return reason ? output_failure("%s", reason) : EXIT_SUCCESS;
}

static int install(struct live_profile *profile, const struct invocation *invocation,
                   const char *cgroup, uint32_t kinds)
{
	live_profile_match(profile, cgroup);
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		if (!(kinds & 1U << kind))
			continue;
		buffer_printf(&profile->text, "[%s]\n", sample_kinds[kind].section);
		live_profile_add(profile, "Frequency", FREQUENCY);
		if (invocation->event && kind != SAMPLE_OFFCPU)
			live_profile_add(profile, "Event", invocation->event);
	}

	const int status = live_profile_install(profile, invocation->socket, false);

	return status == EXIT_SUCCESS ? check_samplers(profile, invocation) : status;
}

int timed_sampling_run(struct live_profile *profile, struct invocation *invocation,
                       const char *cgroup, uint32_t kinds)
{
	_cleanup_(wait_loop_deinit) struct wait_loop loop = WAIT_LOOP_EMPTY;
	const uint64_t began_ns = clock_now_ns(CLOCK_MONOTONIC);

	/*
	 * --event can name the event of only one sampler. Choose stacks, since every export format
	 * that accepts several kinds of sample accepts stacks.
	 */
	if (invocation->event && (kinds & 1U << SAMPLE_STACKS))
		kinds = sample_kind_mask(text_equal(invocation->event, OFFCPU_EVENT_NAME)
		                                 ? SAMPLE_OFFCPU
		                                 : SAMPLE_STACKS);
	/* It hooks every switch on the host, so it runs only if it is asked for by name. */
	if (kinds == sample_kind_mask(SAMPLE_ANY))
		kinds &= ~sample_kind_mask(SAMPLE_OFFCPU);

	int status = install(profile, invocation, cgroup, kinds);

	if (status == EXIT_SUCCESS)
		status = wait_loop_init(&loop);
	if (status != EXIT_SUCCESS)
		return status;
	if (isatty(STDERR_FILENO))
		output_message("sampling for %s; Ctrl-C ends that sooner",
		               number_duration((double)invocation->for_ns).text);

	const uint64_t deadline_ns =
		clock_now_ns(CLOCK_MONOTONIC) + MIN(invocation->for_ns, INT64_MAX);

	if (wait_loop_run(&loop, profile->connection.fd, deadline_ns) == WAIT_LOOP_HUNG_UP)
		return output_failure(LIVE_PROFILE_LOST);
	invocation->window = time_window_last(clock_now_ns(CLOCK_MONOTONIC) - began_ns);
	return EXIT_SUCCESS;
}
