/* pmuctl why: says where a cgroup's time went, and what in that stands out. */
#include "cli/common/output.h"
#include "cli/common/timed-sampling.h"
#include "cli/common/verb.h"
#include "cli/why/answer.h"
#include "lib/client/varlink.h"

static int run(const struct invocation *invocation)
{
	_cleanup_(evidence_deinit) struct evidence evidence = {};
	_cleanup_(findings_deinit) struct findings findings = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	const char *cgroup = NULL;
	int status = invocation_cgroup(invocation, &cgroup);

	if (status == EXIT_SUCCESS)
		status = timed_sampling_check(invocation);
	if (status == EXIT_SUCCESS)
		status = evidence_gather(&evidence, invocation, cgroup);
	if (status != EXIT_SUCCESS)
		return status;
	findings_init(&findings, &evidence);
	answer_write_json(&out, &evidence, &findings);
	if (invocation->json)
		return output_json_text(&out);

	_cleanup_json_ json_t *answer =
		out.failed ? NULL : json_loadb(out.data, out.length, 0, NULL);

	return answer ? answer_print(answer) : output_failure("out of memory");
}

const struct verb why_verb = {
	.name = "why",
	.synopsis = "CGROUP",
	.summary = "say why a cgroup is slow, and who is to blame",
	.examples = "pmuctl why redis.service\n"
		    "pmuctl why redis.service --since 1h --until 50min\n"
		    "pmuctl why redis.service --for 10s --json",
	.options = OPTION_SINCE | OPTION_FOR | OPTION_INPUT,
	.arguments_min = 1,
	.arguments_max = 1,
	.run = run,
};
