#include "cli/report/fetch.h"

#include "cli/common/debuginfod.h"
#include "cli/common/output.h"
#include "cli/report/downloaded-names.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/client/varlink.h"
#include "lib/config/pattern.h"
#include "lib/history/sample-source.h"
#include "lib/perfdata/recording.h"
#include "lib/symbol/symbolizer.h"

static int fetch_from_file(const struct invocation *invocation,
                           const struct report_options *options, struct buffer *out,
                           struct pmud_error *error)
{
	_cleanup_(recording_freep) struct record_source *source = NULL;
	struct elf_info binary;
	int r = options->binary ? dso_finder_identify(options->binary, &binary, error) : 0;

	if (r < 0) {
		error_prefix(error, "--binary");
		return r;
	}
	json_begin_object(out, NULL);
	r = recording_open(invocation->input, &source, error);
	if (r < 0)
		return r;
	debuginfod_offer(source);
	r = report_write(source, options, out, error);
	if (r < 0)
		return r;
	if (source->damage)
		json_write_string(out, "damage", source->damage);
	json_end_object(out);
	return source->damage ? error_set(error, REPORT_FETCH_DAMAGED, "%s", source->damage) : 0;
}

static int fetch_from_history(const struct invocation *invocation, const char *cgroup,
                              const struct report_options *options, struct buffer *out,
                              struct pmud_error *error)
{
	const struct sample_request request = {
		.scope = { .cgroup = cgroup,
		           .from_ns = invocation->window.from_ns,
		           .to_ns = invocation->window.to_ns },
		.kinds = sample_kind_mask(options->kind),
		.event = options->event,
	};
	_cleanup_(sample_source_deinit) struct sample_source samples = {};
	struct report_options chosen = *options;
	int r = sample_source_open(&samples, invocation->input, &request, error);

	chosen.event = NULL;
	json_begin_object(out, NULL);
	if (r >= 0)
		r = report_write(&samples.source, &chosen, out, error);
	if (r < 0)
		return r;
	sample_source_write_json(&samples, out);
	json_end_object(out);
	return 0;
}

static void copy_reply(void *out, struct json_reader *reader)
{
	const char *start = reader->cursor;

	json_skip_value(reader);
	buffer_append(out, start, (size_t)(reader->cursor - start));
}

static int fetch_from_daemon(const struct invocation *invocation, const char *cgroup,
                             const struct report_options *options, struct buffer *out,
                             struct pmud_error *error)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	_cleanup_(buffer_deinit) struct buffer call = {};

	json_begin_object(&call, NULL);
	json_write_string(&call, "cgroup", cgroup);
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

	const int r = varlink_start_call(&connection, invocation->socket,
	                                 sample_kinds[options->kind].method, &call, false, error);

	return r < 0 ? r : varlink_receive_with(&connection, copy_reply, out, error);
}

int report_fetch(const struct invocation *invocation, const char *cgroup,
                 const struct report_options *options, struct buffer *out, struct pmud_error *error)
{
	int r = 0;

	if (!invocation->input)
		r = fetch_from_daemon(invocation, cgroup, options, out, error);
	else if (history_db_is_file(invocation->input))
		r = fetch_from_history(invocation, cgroup, options, out, error);
	else
		r = fetch_from_file(invocation, options, out, error);
	if (r >= 0 && !invocation->input && debuginfod_is_enabled())
		downloaded_names_apply(out);
	return r >= 0 && out->failed ? error_oom(error) : r;
}

int report_fetch_check(const struct invocation *invocation, const char *cgroup)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	const bool is_history = invocation->input && history_db_is_file(invocation->input);
	struct pmud_error error;

	if (is_history && invocation->binary)
		return output_misuse(
			"--binary goes with a perf.data file; a history has its own names");
	if (!is_history && !cgroup == !invocation->input)
		return output_misuse("name either a CGROUP or --input FILE");
	if (cgroup && invocation->binary)
		return output_misuse(
			"--binary goes with --input; pmud finds a cgroup's files itself");
	if (!is_history && !cgroup && time_window_is_given(&invocation->window))
		return output_misuse(
			"--since goes with a CGROUP or a history; a perf.data file is taken whole");
	if (cgroup && pattern_init(&pattern, pattern_guess_kind(cgroup), cgroup, &error) < 0)
		return output_misuse("CGROUP: %s; to read a file, use --input", error.message);
	return EXIT_SUCCESS;
}

int report_kind_parse(const char *verb, const char *name, enum sample_kind *ret)
{
	struct suggestion suggestion = { .typed = name };

	for (*ret = 0; *ret < N_SAMPLE_KINDS; ++*ret) {
		if (text_equal_fold(sample_kinds[*ret].name, name))
			return EXIT_SUCCESS;
		suggestion_offer(&suggestion, sample_kinds[*ret].name);
	}
	if (text_equal(verb, "diff"))
		suggestion_offer(&suggestion, "counters");
	if (suggestion.hint[0] != '\0')
		return output_misuse("unknown %s '%s'%s", verb, name, suggestion.hint);
	return output_misuse("unknown %s '%s'; see 'pmuctl %s --help'", verb, name, verb);
}
