#include "cli/common/timed-sampling.h"

#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/common/waiter.h"
#include "lib/base/clock.h"
#include "lib/config/sampling-section.h"

#include <sys/param.h>

/* A few seconds must give enough samples. It is a prime, so as not to beat with a timer. */
#define FREQUENCY "997"

int timed_sampling_check(const struct invocation *invocation)
{
	if (invocation->for_ns == 0 || (!invocation->input && invocation->since_ns == 0))
		return EXIT_SUCCESS;
	return output_misuse(
		"--for measures the time to come, and goes with neither --since nor --input");
}

static bool lists(const json_t *names, const char *name)
{
	for (size_t i = 0; i < json_array_size(names); i++)
		if (text_equal(json_string_value(json_array_get(names, i)) ?: "", name))
			return true;
	return false;
}

/* What can never give a sample should not be waited for. */
static int check_samplers(const struct live_profile *profile, const char *socket)
{
	_cleanup_(varlink_deinit) struct varlink link = VARLINK_EMPTY;
	_cleanup_json_ json_t *reply = NULL;
	const char *reason = NULL;
	struct pmud_error error;

	if (varlink_connect(&link, socket, &error) < 0 ||
	    varlink_call(&link, "io.pmud.reports.GetSamplers", &reply, &error) < 0)
		return output_failure("%s", error.message);

	const json_t *samplers = json_object_get(reply, "samplers");

	for (size_t i = 0; i < json_array_size(samplers); i++) {
		const json_t *sampler = json_array_get(samplers, i);

		if (!lists(json_object_get(sampler, "profiles"), profile->name))
			continue;
		if (!text_equal(member_string(sampler, "state"), "unsupported"))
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
		if (invocation->event)
			live_profile_add(profile, "Event", invocation->event);
	}

	const int status = live_profile_install(profile, invocation->socket, false);

	return status == EXIT_SUCCESS ? check_samplers(profile, invocation->socket) : status;
}

int timed_sampling_run(struct live_profile *profile, struct invocation *invocation,
                       const char *cgroup, uint32_t kinds)
{
	_cleanup_(waiter_deinit) struct waiter waiter = WAITER_EMPTY;
	const uint64_t began_ns = clock_now_ns(CLOCK_MONOTONIC);

	/* One event makes one sampler, and a stack is of use in every format that has a choice. */
	if (invocation->event && (kinds & 1U << SAMPLE_STACKS))
		kinds = 1U << SAMPLE_STACKS;

	int status = install(profile, invocation, cgroup, kinds);

	if (status == EXIT_SUCCESS)
		status = waiter_init(&waiter);
	if (status != EXIT_SUCCESS)
		return status;
	if (isatty(STDERR_FILENO))
		output_message("sampling for %s; Ctrl-C ends that sooner",
		               number_duration((double)invocation->for_ns).text);

	const uint64_t deadline_ns =
		clock_now_ns(CLOCK_MONOTONIC) + MIN(invocation->for_ns, INT64_MAX);

	if (waiter_wait(&waiter, profile->link.fd, deadline_ns) == WAITER_HUNG_UP)
		return output_failure(LIVE_PROFILE_LOST);
	invocation->since_ns = clock_now_ns(CLOCK_MONOTONIC) - began_ns;
	return EXIT_SUCCESS;
}
