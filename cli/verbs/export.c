/* pmuctl export: checks the arguments, runs the export, and prints a summary. */
#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/common/timed-sampling.h"
#include "cli/common/verb.h"
#include "cli/diff/diff-sides.h"
#include "cli/export/page-additions.h"
#include "cli/export/progress-output.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/suggestion.h"
#include "lib/config/pattern.h"
#include "lib/config/sampling-section.h"
#include "lib/history/history-db.h"
#include "lib/symbol/symbolizer.h"

#include <signal.h>
#include <sys/stat.h>

struct export_run {
	/* There is one of each, or two for a page that compares. */
	struct invocation sides[N_SIDES];
	struct export_job jobs[N_SIDES];
	size_t n_jobs;
};

static void export_run_deinit(struct export_run *run)
{
	for (size_t i = 0; i < run->n_jobs; i++)
		export_job_deinit(&run->jobs[i]);
}

static int find_format(const char *name, const struct export_format **ret)
{
	struct suggestion suggestion = { .typed = name };

	*ret = &history_format;
	if (text_equal_fold(history_format.name, name))
		return EXIT_SUCCESS;
	suggestion_offer(&suggestion, history_format.name);
	for (const struct export_format *const *format = export_formats; *format; format++) {
		*ret = *format;
		if (text_equal_fold((*format)->name, name))
			return EXIT_SUCCESS;
		suggestion_offer(&suggestion, (*format)->name);
	}
	return output_misuse(
		"unknown format '%s'%s", name,
		suggestion.hint[0] != '\0'
			? suggestion.hint
			: "; there are perf, pprof, folded, bolt, autofdo, html and history");
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first;
	struct stat second;

	return a && stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static int check_usage(const struct invocation *invocation, const char *cgroup,
                       const struct export_format *format)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	const char *output = invocation->output;
	struct pmud_error error;
	const bool is_history = invocation->input && history_db_is_file(invocation->input);

	if (!is_history && !cgroup == !invocation->input)
		return output_misuse("export takes either a CGROUP or --input FILE");
	if (!output || *output == '\0')
		return output_misuse("export needs -o FILE, or -o - for the standard output");
	if (!is_history && !cgroup && time_window_is_given(&invocation->window))
		return output_misuse("--since goes with a CGROUP or a history; a perf.data file is "
		                     "exported whole");
	if (format == &history_format && !is_history && !cgroup)
		return output_misuse("%s is no history; 'export history' takes a CGROUP, or a file "
		                     "that it wrote",
		                     invocation->input);
	if (format == &history_format &&
	    (invocation->event || invocation->binary || invocation->for_ns > 0))
		return output_misuse("a history has all that was recorded, so it takes neither "
		                     "--event, --binary nor --for");
	if (format->needs_binary && !invocation->binary)
		return output_misuse("the %s format is for one program: name it with --binary FILE",
		                     format->name);
	if (invocation->json && output_file_is_stdout(output))
		return output_misuse("--json and the export cannot both have the standard output");
	if (is_same_file(invocation->input, output) || is_same_file(invocation->binary, output))
		return output_misuse("%s is being read, and would be lost; choose another output",
		                     output);
	if (cgroup && pattern_init(&pattern, pattern_guess_kind(cgroup), cgroup, &error) < 0)
		return output_misuse("CGROUP: %s; to read a file, use --input", error.message);
	return timed_sampling_check(invocation);
}

static int print_summary(const struct invocation *invocation, const struct export_format *format,
                         const struct export_summary *summary, const char *name)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	if (summary->hides_lost)
		output_message("some samples may have been lost, and are not in it");
	if (summary->lost > 0)
		output_message("%s%s %s not in it", invocation->input ? "" : "at most ",
		               number_of(summary->lost, "sample").text,
		               summary->lost == 1 ? "was lost, and is" : "were lost, and are");
	if (!invocation->json && format == &history_format) {
		output_message("wrote %s: %sB; history, top, report, diff, why and export take it "
		               "as --input",
		               name, number_short((double)summary->bytes).text);
		return EXIT_SUCCESS;
	}
	if (!invocation->json) {
		if (unwinding_total(&summary->unwinding) > 0) {
			buffer_puts(&out, "; ");
			unwinding_describe(&summary->unwinding, &out);
		}
		output_message("wrote %s: %sB, from %s%s", name,
		               number_short((double)summary->bytes).text,
		               number_of(summary->samples, "sample").text, buffer_text(&out));
		return EXIT_SUCCESS;
	}
	json_begin_object(&out, NULL);
	json_write_string(&out, "format", format->name);
	json_write_path(&out, "output", invocation->output);
	export_summary_write(summary, &out);
	json_end_object(&out);
	return output_json_text(&out);
}

static int write_output(struct export_run *run, struct progress_output *output,
                        struct pmud_error *error)
{
	const char *input = run->sides[0].input;
	/* A perf.data file has no counters to add to its page. */
	const bool has_additions = run->jobs[0].format == &html_format &&
	                           (run->n_jobs == N_SIDES || !input || history_db_is_file(input));

	for (size_t i = 0; i < run->n_jobs; i++)
		run->jobs[i].target = output->file.target;

	const int r = has_additions ? page_write_with_additions(run->jobs, run->n_jobs,
	                                                        &output->base, error)
	                            : export_job_run(run->jobs, &output->base, error);

	return r < 0 ? r : output_file_commit(&output->file, error);
}

static int export(struct export_run *run)
{
	_cleanup_(live_profile_deinit) struct live_profile profile = LIVE_PROFILE_EMPTY;
	_cleanup_(progress_output_deinit) struct progress_output output = { .file.fd = -1 };
	struct invocation *invocation = &run->sides[run->n_jobs - 1];
	const struct export_job *last = &run->jobs[run->n_jobs - 1];
	struct pmud_error error;
	int r = progress_output_init(&output, invocation->output, last->format, &error);

	if (r == 0 && invocation->for_ns > 0 &&
	    timed_sampling_run(&profile, invocation, last->cgroup,
	                       sample_kind_mask(last->format->kind)) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (r == 0)
		r = write_output(run, &output, &error);

	progress_output_clear_line(&output);
	for (const struct export_job *job = run->jobs; job <= last; job++)
		for (size_t i = 0; i < job->summary.notes.count; i++)
			if (job == last ||
			    !text_list_contains(&last->summary.notes, job->summary.notes.items[i]))
				output_message("%s", job->summary.notes.items[i]);
	if (r < 0)
		return output_failure("%s", error.message);

	int status = print_summary(invocation, last->format, &last->summary, output.file.name);

	for (const struct export_job *job = run->jobs; job <= last; job++)
		if (job->damage.message[0] != '\0')
			status = output_failure("%s; all that was whole is exported",
			                        job->damage.message);
	return status;
}

static int find_sides(struct export_run *run, const struct invocation *invocation,
                      const struct export_format *format)
{
	run->sides[0] = *invocation;
	run->n_jobs = diff_sides_are_given(invocation) ? N_SIDES : 1;
	if (run->n_jobs == 1)
		return EXIT_SUCCESS;
	if (format != &html_format)
		return output_misuse("only the html format compares: %s takes one --input, and "
		                     "neither --before nor --after",
		                     format->name);
	return diff_sides_split(invocation, run->sides);
}

static int run_export(const struct invocation *invocation)
{
	_cleanup_(export_run_deinit) struct export_run run = {};
	struct export_job job = {
		.cgroup = invocation->n_arguments > 1 ? invocation->arguments[1] : NULL,
		.options.event = invocation->event,
	};
	struct elf_info binary = {};
	struct pmud_error error;
	int status = find_format(invocation->arguments[0], &job.format);

	if (status == EXIT_SUCCESS)
		status = find_sides(&run, invocation, job.format);
	for (size_t i = 0; status == EXIT_SUCCESS && i < run.n_jobs; i++)
		status = check_usage(&run.sides[i], job.cgroup, job.format);
	if (status != EXIT_SUCCESS)
		return status;

	if (invocation->binary) {
		if (dso_finder_identify(invocation->binary, &binary, &error) < 0)
			return output_failure("--binary: %s", error.message);
		job.options.binary.path = invocation->binary;
		job.options.binary.file_name = basename(invocation->binary);
		job.options.binary.build_id = binary.build_id;
	}
	for (size_t i = 0; i < run.n_jobs; i++) {
		run.jobs[i] = job;
		run.jobs[i].invocation = &run.sides[i];
	}
	/* Exceeding RLIMIT_FSIZE then gives an error message instead of killing the process. */
	signal(SIGXFSZ, SIG_IGN);
	return export(&run);
}

const struct verb export_verb = {
	.name = "export",
	.synopsis = "perf|pprof|folded|bolt|autofdo|html|history (CGROUP | --input FILE) -o OUT",
	.summary = "write samples for another tool or as a page, or copy the history",
	.examples =
		"pmuctl export html nginx.service --since 5min -o nginx.html\n"
		"pmuctl export html nginx.service --before 2h..1h --after 10min.. -o deploy.html\n"
		"pmuctl export history nginx.service --since yesterday -o incident.history\n"
		"pmuctl export perf postgresql.service -o incident.data\n"
		"pmuctl export folded redis.service --for 10s -o redis.folded\n"
		"pmuctl export folded redis.service --event offcpu-time -o blocked.folded\n"
		"pmuctl export pprof --input perf.data -o profile.pb.gz\n"
		"pmuctl export bolt server.service --binary ./server -o server.branches",
	.options = OPTION_INPUT | OPTION_SINCE | OPTION_FOR | OPTION_OUTPUT | OPTION_BINARY |
	           OPTION_EVENT | OPTION_SIDES,
	.arguments_min = 1,
	.arguments_max = 2,
	.run = run_export,
};
