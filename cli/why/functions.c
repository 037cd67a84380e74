#include "cli/why/functions.h"

#include "cli/common/member.h"
#include "cli/diff/report-diff.h"
#include "cli/report/fetch.h"
#include "cli/why/wait-work.h"
#include "lib/base/error.h"
#include "lib/client/varlink.h"

#include <sys/param.h>

/* Samples from so many windows' time before it are enough, and are quick to report on. */
#define PAST_WINDOWS 10
/* How much of a finding's time the off-CPU samples must account for. */
#define SAMPLED_SHARE_MIN 0.5

struct time_window functions_past_window(const struct evidence *evidence, uint64_t to_ns)
{
	const struct past *past = &evidence->past;
	const uint64_t span_ns =
		MAX(PAST_WINDOWS * (uint64_t)evidence->window.elapsed_ns, 600 * NS_PER_S);

	return (struct time_window){ MAX(past->stretches[0].from_ns, to_ns - MIN(span_ns, to_ns)),
		                     to_ns, 0 };
}

static int fetch_report(const struct evidence *evidence, enum sample_kind kind,
                        struct time_window window, json_t **ret, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	struct invocation invocation = *evidence->invocation;

	invocation.window = window;

	const int r = report_fetch(&invocation, evidence->subject.argument,
	                           &(struct report_options){ .kind = kind }, &text, error);

	if (r < 0)
		return r;
	*ret = json_loadb(text.data, text.length, 0, NULL);
	return *ret ? 0 : error_oom(error);
}

static struct time_window window_of(const struct evidence *evidence)
{
	return (struct time_window){ evidence->window.from_ns, evidence->window.to_ns, 0 };
}

void functions_fetch_stacks(struct sampled_stacks *stacks, struct evidence *evidence,
                            const struct time_window *past)
{
	struct pmud_error error;
	int r = fetch_report(evidence, SAMPLE_STACKS, window_of(evidence), &stacks->after, &error);

	if (r >= 0 && past)
		r = fetch_report(evidence, SAMPLE_STACKS, *past, &stacks->before, &error);
	if (r < 0)
		evidence_note(evidence, "Which functions ran: %s.", error.message);
}

void sampled_stacks_deinit(struct sampled_stacks *stacks)
{
	json_decref(stacks->before);
	json_decref(stacks->after);
}

struct grown_function functions_find_grown(struct evidence *evidence,
                                           const struct sampled_stacks *stacks, double chance,
                                           bool with_kernel)
{
	struct grown_function grown = {};

	if (!stacks->before)
		return grown;

	_cleanup_json_ json_t *diff = report_diff_functions(stacks->before, stacks->after, chance);

	evidence->failed |= !diff;
	MEMBER_FOREACH(row, diff, "symbols") {
		if (grown.symbol || *member_string(row, "symbol") == '\0' ||
		    member_is(row, "work", "less") ||
		    (!with_kernel && wait_work_is_kernel_row(row)) ||
		    !(member_number(row, "after") > member_number(row, "before")))
			continue;
		grown = (struct grown_function){ strdup(member_string(row, "symbol")),
			                         member_number(row, "before"),
			                         member_number(row, "after") };
		evidence->failed |= !grown.symbol;
	}
	return grown;
}

struct blocked_function functions_find_blocked(struct evidence *evidence, enum wait_kind kind,
                                               double blocked_ns)
{
	_cleanup_json_ json_t *report = NULL;
	struct blocked_function blocked = {};
	struct pmud_error error;
	double sampled_ns = 0;

	if (fetch_report(evidence, SAMPLE_OFFCPU, window_of(evidence), &report, &error) < 0)
		return blocked;
	blocked.is_sampled = member_integer(report, "samples") > 0;
	MEMBER_FOREACH(wait, report, "waits")
		if (member_is(wait, "kind", wait_kind_name(kind)))
			sampled_ns = member_number(wait, "events");

	if (!(sampled_ns > 0 && sampled_ns >= blocked_ns * SAMPLED_SHARE_MIN))
		return blocked;
	MEMBER_FOREACH(site, report, "sites") {
		if (!member_is(site, "kind", wait_kind_name(kind)))
			continue;
		if (*member_string(site, "symbol") == '\0')
			return blocked;
		blocked.symbol = strdup(member_string(site, "symbol"));
		blocked.share = member_number(site, "events") / sampled_ns;
		evidence->failed |= !blocked.symbol;
		return blocked;
	}
	return blocked;
}
