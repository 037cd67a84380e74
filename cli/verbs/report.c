/*
 * pmuctl report: gets a report as JSON, from a perf.data file or from the daemon, and prints that
 * JSON or formats it as text.
 */
#include "lib/report/report.h"

#include "cli/common/output.h"
#include "cli/common/timed-sampling.h"
#include "cli/common/verb.h"
#include "cli/report/printer.h"
#include "lib/base/json-writer.h"
#include "lib/client/varlink.h"
#include "lib/config/pattern.h"
#include "lib/perfdata/recording.h"
#include "lib/symbol/symbolizer.h"

enum {
	TABLE_ROWS = 10
};

static int print_from_text(enum sample_kind kind, const struct buffer *text)
{
	_cleanup_json_ json_t *report =
		text->failed ? NULL : json_loadb(text->data, text->length, 0, NULL);

	return report ? report_printer_print(kind, report) : output_failure("out of memory");
}

static int report_file(const struct invocation *invocation, const struct report_options *options)
{
	_cleanup_(recording_freep) struct record_source *source = NULL;
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct elf_info binary;
	struct pmud_error error;

	if (options->binary && dso_finder_identify(options->binary, &binary, &error) < 0)
		return output_failure("--binary: %s", error.message);
	json_begin_object(&out, NULL);
	if (recording_open(invocation->input, &source, &error) < 0 ||
	    report_write(source, options, &out, &error) < 0)
		return output_failure("%s", error.message);
	if (source->damage)
		json_write_string(&out, "damage", source->damage);
	json_end_object(&out);

	const int status =
		invocation->json ? output_json_text(&out) : print_from_text(options->kind, &out);

	return source->damage ? output_failure("%s", source->damage) : status;
}

static int fetch_and_print(const struct invocation *invocation,
                           const struct report_options *options)
{
	_cleanup_(buffer_deinit) struct buffer call = {};
	_cleanup_json_ json_t *report = NULL;
	const char *method = sample_kinds[options->kind].method;

	json_begin_object(&call, NULL);
	json_write_string(&call, "cgroup", invocation->arguments[1]);
	time_window_write_for_samples(&invocation->window, &call);
	if (options->event)
		json_write_string(&call, "event", options->event);
	if (options->rows > 0)
		json_write_count(&call, "limit", options->rows);
	if (options->with_trees)
		json_write_bool(&call, "tree", true);
	if (options->by != OWNER_NONE)
		json_write_string(&call, "by", owner_kind_names[options->by]);
	json_end_object(&call);
	if (call.failed)
		return output_failure("out of memory");

	if (invocation_call(invocation, method, buffer_text(&call), &report) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	return invocation->json ? output_json(report) : report_printer_print(options->kind, report);
}

static int report_cgroup(const struct invocation *given, const struct report_options *options)
{
	_cleanup_(live_profile_deinit) struct live_profile profile = LIVE_PROFILE_EMPTY;
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	struct invocation invocation = *given;
	const char *cgroup = invocation.arguments[1];
	struct pmud_error error;
	int status = EXIT_SUCCESS;

	if (pattern_init(&pattern, pattern_guess_kind(cgroup), cgroup, &error) < 0)
		return output_misuse("CGROUP: %s; to read a file, use --input", error.message);
	if (invocation.for_ns > 0)
		status = timed_sampling_run(&profile, &invocation, cgroup,
		                            sample_kind_mask(options->kind));
	return status == EXIT_SUCCESS ? fetch_and_print(&invocation, options) : status;
}

static int find_kind(const char *name, enum sample_kind *ret)
{
	struct suggestion suggestion = { .typed = name };

	for (*ret = 0; *ret < N_SAMPLE_KINDS; ++*ret) {
		if (text_equal_fold(sample_kinds[*ret].name, name))
			return EXIT_SUCCESS;
		suggestion_offer(&suggestion, sample_kinds[*ret].name);
	}
	return output_misuse("unknown report '%s'%s", name,
	                     output_hint(&suggestion, "; see 'pmuctl report --help'"));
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
	const bool has_cgroup = invocation->n_arguments > 1;
	int status = find_kind(invocation->arguments[0], &options.kind);

	if (status == EXIT_SUCCESS)
		status = timed_sampling_check(invocation);
	if (status != EXIT_SUCCESS)
		return status;
	if (options.with_trees && options.kind != SAMPLE_STACKS)
		return output_misuse("--tree goes with 'report stacks'; a %s report has no callers",
		                     sample_kinds[options.kind].name);
	if (invocation->by && options.by == OWNER_NONE)
		return output_misuse("--by: '%s' is not cgroup, process or thread", invocation->by);
	if (has_cgroup == (invocation->input != NULL))
		return output_misuse("report takes either a CGROUP or --input FILE");
	if (has_cgroup && invocation->binary)
		return output_misuse(
			"--binary goes with --input; pmud finds a cgroup's files itself");
	if (!has_cgroup && time_window_is_given(&invocation->window))
		return output_misuse("--since goes with a CGROUP; a file is reported whole");
	return has_cgroup ? report_cgroup(invocation, &options) : report_file(invocation, &options);
}

/* Puts "|" before each kind's name. The [1] in the synopsis skips the first "|". */
#define KIND_CHOICE(kind, name, section) "|" #name

const struct verb report_verb = {
	.name = "report",
	.synopsis = &(FOR_EACH_SAMPLE_KIND(KIND_CHOICE) " (CGROUP | --input FILE)")[1],
	.summary = "sum up the samples of a cgroup or of a perf.data file",
	.examples = "pmuctl report memory postgresql.service --since 5min\n"
		    "pmuctl report stacks '/system.slice/*' --for 10s --limit 30\n"
		    "pmuctl report stacks redis.service --tree\n"
		    "pmuctl report stacks '/system.slice/*' --by cgroup\n"
		    "pmuctl report branches --input perf.data --binary ./server",
	.options = OPTION_INPUT | OPTION_SINCE | OPTION_FOR | OPTION_BINARY | OPTION_EVENT |
	           OPTION_LIMIT | OPTION_TREE | OPTION_BY,
	.arguments_min = 1,
	.arguments_max = 2,
	.run = run,
};
