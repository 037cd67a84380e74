/*
 * pmuctl export: checks the arguments, exports a file in this process or a cgroup's samples through
 * the daemon, and prints a summary.
 */
#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/common/timed-sampling.h"
#include "cli/export/export-client.h"
#include "cli/export/progress-output.h"
#include "cli/export/spool.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/suggestion.h"
#include "lib/config/pattern.h"
#include "lib/config/sampling-section.h"
#include "lib/perfdata/recording.h"
#include "lib/symbol/symbolizer.h"

#include <signal.h>
#include <sys/stat.h>

static int find_format(const char *name, const struct export_format **ret)
{
	struct suggestion suggestion = { .typed = name };

	for (const struct export_format *const *format = export_formats; *format; format++) {
		*ret = *format;
		if (text_equal_fold((*format)->name, name))
			return EXIT_SUCCESS;
		suggestion_offer(&suggestion, (*format)->name);
	}
	return output_misuse("unknown format '%s'%s", name,
	                     suggestion.hint[0] != '\0'
	                             ? suggestion.hint
	                             : "; there are perf, pprof, folded, bolt, autofdo and html");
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

	if (!cgroup == !invocation->input)
		return output_misuse("export takes either a CGROUP or --input FILE");
	if (!output || *output == '\0')
		return output_misuse("export needs -o FILE, or -o - for the standard output");
	if (!cgroup && time_window_is_given(&invocation->window))
		return output_misuse("--since goes with a CGROUP; a file is exported whole");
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

static int export(struct invocation *invocation, const char *cgroup,
                  const struct export_format *format, const struct export_options *options)
{
	_cleanup_(live_profile_deinit) struct live_profile profile = LIVE_PROFILE_EMPTY;
	_cleanup_(progress_output_deinit) struct progress_output output = { .file.fd = -1 };
	_cleanup_(export_summary_deinit) struct export_summary summary = {};
	_cleanup_(recording_freep) struct record_source *source = NULL;
	struct pmud_error error;
	int r = progress_output_init(&output, invocation->output, format, &error);

	if (r == 0 && invocation->for_ns > 0 &&
	    timed_sampling_run(&profile, invocation, cgroup, sample_kind_mask(format->kind)) !=
	            EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (r == 0 && !cgroup)
		r = spool_open_recording(invocation->input, &source, &error);
	if (r == 0 && source && output.file.target &&
	    recording_has_file(source, output.file.target))
		r = error_set(&error, -EBUSY,
		              "%s is being read, and would be lost; choose another output",
		              invocation->output);
	if (r == 0)
		r = cgroup ? export_client_receive(invocation, cgroup, format, options,
		                                   &output.base, &summary, &error)
		           : export_write(format, source, options, &output.base, &summary, &error);
	if (r == 0)
		r = output_file_commit(&output.file, &error);

	progress_output_clear_line(&output);
	for (size_t i = 0; i < summary.notes.count; i++)
		output_message("%s", summary.notes.items[i]);
	if (r < 0)
		return output_failure("%s", error.message);

	const int status = print_summary(invocation, format, &summary, output.file.name);

	if (source && source->damage)
		return output_failure("%s; all that was whole is exported", source->damage);
	return status;
}

static int run(const struct invocation *invocation)
{
	const char *cgroup = invocation->n_arguments > 1 ? invocation->arguments[1] : NULL;
	const struct export_format *format = NULL;
	struct export_options options = { .event = invocation->event };
	struct invocation copy = *invocation;
	struct elf_info binary = {};
	struct pmud_error error;
	int status = find_format(invocation->arguments[0], &format);

	if (status == EXIT_SUCCESS)
		status = check_usage(invocation, cgroup, format);
	if (status != EXIT_SUCCESS)
		return status;

	if (invocation->binary) {
		if (dso_finder_identify(invocation->binary, &binary, &error) < 0)
			return output_failure("--binary: %s", error.message);
		options.binary.path = invocation->binary;
		options.binary.file_name = basename(invocation->binary);
		options.binary.build_id = binary.build_id;
	}
	/* Exceeding RLIMIT_FSIZE then gives an error message instead of killing the process. */
	signal(SIGXFSZ, SIG_IGN);
	return export(&copy, cgroup, format, &options);
}

const struct verb export_verb = {
	.name = "export",
	.synopsis = "perf|pprof|folded|bolt|autofdo|html (CGROUP | --input FILE) -o OUT",
	.summary = "write samples in another tool's format, or as a page with a flame graph",
	.examples = "pmuctl export html nginx.service --since 5min -o nginx.html\n"
		    "pmuctl export perf postgresql.service -o incident.data\n"
		    "pmuctl export folded redis.service --for 10s -o redis.folded\n"
		    "pmuctl export pprof --input perf.data -o profile.pb.gz\n"
		    "pmuctl export bolt server.service --binary ./server -o server.branches",
	.options = OPTION_INPUT | OPTION_SINCE | OPTION_FOR | OPTION_OUTPUT | OPTION_BINARY |
	           OPTION_EVENT,
	.arguments_min = 1,
	.arguments_max = 2,
	.run = run,
};
