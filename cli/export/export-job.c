#include "cli/export/export-job.h"

#include "cli/common/debuginfod.h"
#include "cli/export/export-client.h"
#include "cli/export/spool.h"
#include "lib/base/error.h"
#include "lib/history/history-export.h"
#include "lib/history/sample-source.h"

#include <sys/param.h>

const struct export_format history_format = { .name = "history",
	                                      .kind = SAMPLE_ANY,
	                                      .is_private = true };

void export_job_deinit(struct export_job *job)
{
	export_summary_deinit(&job->summary);
}

static int export_recording(struct export_job *job, struct export_output *output,
                            struct pmud_error *error)
{
	_cleanup_(recording_freep) struct record_source *source = NULL;
	int r = spool_open_recording(job->invocation->input, &source, error);

	if (r < 0)
		return r;
	if (job->target && recording_has_file(source, job->target))
		return error_set(error, -EBUSY,
		                 "%s is being read, and would be lost; choose another output",
		                 job->invocation->output);
	debuginfod_offer(source);
	r = export_write(job->format, source, &job->options, output, &job->summary, error);
	if (source->damage)
		error_format(&job->damage, "%s", source->damage);
	return r;
}

static int export_from_history(struct export_job *job, struct export_output *output,
                               struct pmud_error *error)
{
	const struct invocation *invocation = job->invocation;
	const struct sample_request request = {
		.scope = { .cgroup = job->cgroup,
		           .from_ns = invocation->window.from_ns,
		           .to_ns = invocation->window.to_ns },
		.kinds = sample_kind_mask(job->format->kind),
		.event = job->options.event,
	};
	_cleanup_(sample_source_deinit) struct sample_source samples = {};
	struct export_options options = job->options;

	if (job->format == &perf_format)
		return error_set(
			error, -ENODATA,
			"%s is a history, which has no raw samples for the perf format; try pprof",
			invocation->input);

	const int r = sample_source_open(&samples, invocation->input, &request, error);

	if (r < 0)
		return r;
	options.event = NULL;
	options.has_realtime = true;
	options.window = (struct time_span){ samples.from_ns, samples.to_ns };
	return export_write(job->format, &samples.source, &options, output, &job->summary, error);
}

static int copy_history(struct export_job *job, struct export_output *output,
                        struct pmud_error *error)
{
	const struct invocation *invocation = job->invocation;
	const struct history_scope scope = { .cgroup = job->cgroup,
		                             .from_ns = invocation->window.from_ns,
		                             .to_ns = invocation->window.to_ns };
	_cleanup_(history_db_freep) struct history_db *db = NULL;
	_cleanup_(history_db_freep) struct history_db *copy = NULL;
	const void *bytes = NULL;
	size_t size = 0;
	int r = history_db_open(invocation->input, HISTORY_READ_FILE, &db, error);

	if (r == 0)
		r = history_db_new(&copy, error);
	if (r < 0)
		return r;
	r = history_export(db, &scope, copy, &bytes, &size);
	if (r < 0)
		return error_set(error, r, "%s: %s", invocation->input, db->error.message);
	job->summary.bytes = size;
	for (size_t done = 0; r == 0 && done < size; done += EXPORT_OUTPUT_CHUNK_SIZE) {
		buffer_append(&output->pending, (const char *)bytes + done,
		              MIN(size - done, EXPORT_OUTPUT_CHUNK_SIZE));
		r = export_output_flush(output, error);
	}
	return r;
}

int export_job_run(struct export_job *job, struct export_output *output, struct pmud_error *error)
{
	if (!job->invocation->input)
		return export_client_receive(job, output, error);
	if (job->format == &history_format)
		return copy_history(job, output, error);
	if (history_db_is_file(job->invocation->input))
		return export_from_history(job, output, error);
	return export_recording(job, output, error);
}
