/*
 * pmuctl report: gets a report as JSON, from a file or from the daemon, and prints that
 * JSON or formats it as text.
 */
#include "cli/common/output.h"
#include "cli/common/timed-sampling.h"
#include "cli/common/verb.h"
#include "cli/report/fetch.h"
#include "cli/report/printer.h"

enum {
	TABLE_ROWS = 10
};

static int print_from_text(enum sample_kind kind, const struct buffer *text)
{
	_cleanup_json_ json_t *report =
		text->failed ? NULL : json_loadb(text->data, text->length, 0, NULL);

	return report ? report_printer_print(kind, report) : output_failure("out of memory");
}

static int fetch_and_print(struct invocation invocation, const char *cgroup,
                           const struct report_options *options)
{
	_cleanup_(live_profile_deinit) struct live_profile profile = LIVE_PROFILE_EMPTY;
	_cleanup_(buffer_deinit) struct buffer text = {};
	struct pmud_error error;
	int status = EXIT_SUCCESS;

	if (invocation.for_ns > 0)
		status = timed_sampling_run(&profile, &invocation, cgroup,
		                            sample_kind_mask(options->kind));
	if (status != EXIT_SUCCESS)
		return status;

	const int r = report_fetch(&invocation, cgroup, options, &text, &error);

	if (r >= 0)
		status = invocation.json ? output_json_text(&text)
		                         : print_from_text(options->kind, &text);
	return r == 0 ? status : output_failure("%s", error.message);
}

static int run(const struct invocation *invocation)
{
	struct report_options options = {
		.rows = invocation->limit > 0 || invocation->json ? invocation->limit : TABLE_ROWS,
		.event = invocation->event,
		.with_trees = invocation->tree,
		.by = owner_kind_from_name(invocation->by),
		.binary = invocation->binary,
	};
	const char *cgroup = invocation->n_arguments > 1 ? invocation->arguments[1] : NULL;
	int status = report_kind_parse("report", invocation->arguments[0], &options.kind);

	if (status == EXIT_SUCCESS)
		status = timed_sampling_check(invocation);
	if (status != EXIT_SUCCESS)
		return status;
	if (options.with_trees && !sample_kind_has_stacks(options.kind))
		return output_misuse("--tree goes with 'report stacks' and 'report offcpu'; a %s "
		                     "report has no callers",
		                     sample_kinds[options.kind].name);
	if (invocation->by && options.by == OWNER_NONE)
		return output_misuse("--by: '%s' is not cgroup, process or thread", invocation->by);
	status = report_fetch_check(invocation, cgroup);
	return status == EXIT_SUCCESS ? fetch_and_print(*invocation, cgroup, &options) : status;
}

/* Puts "|" before each kind's name. The [1] in the synopsis skips the first "|". */
#define KIND_CHOICE(kind, name, section) "|" #name

const struct verb report_verb = {
	.name = "report",
	.synopsis = &(FOR_EACH_SAMPLE_KIND(KIND_CHOICE) " (CGROUP | --input FILE)")[1],
	.summary = "sum up the samples of a cgroup or of a perf.data file",
	.examples = "pmuctl report memory postgresql.service --since 5min\n"
		    "pmuctl report stacks '/system.slice/*' --for 10s --limit 30\n"
		    "pmuctl report stacks nginx.service --since 'yesterday 23:00' --until 01:00\n"
		    "pmuctl report stacks redis.service --tree\n"
		    "pmuctl report stacks '/system.slice/*' --by cgroup\n"
		    "pmuctl report offcpu postgresql.service --for 10s\n"
		    "pmuctl report branches --input perf.data --binary ./server",
	.options = OPTION_INPUT | OPTION_SINCE | OPTION_FOR | OPTION_BINARY | OPTION_EVENT |
	           OPTION_LIMIT | OPTION_TREE | OPTION_BY,
	.arguments_min = 1,
	.arguments_max = 2,
	.run = run,
};
