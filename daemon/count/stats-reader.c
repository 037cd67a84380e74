#include "daemon/count/stats-reader.h"

#include "daemon/base/thread.h"
#include "lib/base/array.h"
#include "lib/base/loop.h"

#include <fcntl.h>
#include <sys/eventfd.h>

enum {
	/* So many cgroups' files take about a millisecond. */
	READ_AT_ONCE_MAX = 16
};

struct stats_item {
	uint64_t cgroup_id;
	uint64_t serial;
	char *relative_path;
	struct stats_sample sample;
};

/* It has all that the thread uses, since the daemon may stop before the thread does. */
struct stats_job {
	uint32_t n_owners;
	int hierarchy_fd;
	int done_fd;
	struct stats_item *items;
	size_t count;
};

static void stats_job_unref(struct stats_job *job)
{
	if (!job || __atomic_sub_fetch(&job->n_owners, 1, __ATOMIC_ACQ_REL) > 0)
		return;
	for (size_t i = 0; i < job->count; i++)
		free(job->items[i].relative_path);
	free(job->items);
	closep(&job->hierarchy_fd);
	closep(&job->done_fd);
	free(job);
}

DEFINE_CLEANUP(struct stats_job *, stats_job_unref)

static void *run_job(void *userdata)
{
	struct stats_job *job = userdata;

	for (struct stats_item *item = job->items; item < job->items + job->count; item++)
		stats_sample_read(&item->sample, job->hierarchy_fd, item->relative_path,
		                  item->cgroup_id);
	eventfd_write(job->done_fd, 1);
	stats_job_unref(job);
	return NULL;
}

void stats_reader_init(struct stats_reader *reader, const struct backend_host *host,
                       struct registry *registry,
                       void (*done)(const struct backend_host *host,
                                    struct refresh_request *request))
{
	*reader = (struct stats_reader){ .host = host, .registry = registry, .done = done };
	TAILQ_INIT(&reader->waiting);
	TAILQ_INIT(&reader->next);
}

void stats_reader_deinit(struct stats_reader *reader)
{
	loop_remove(TAKE(reader->job_event));
	stats_job_unref(TAKE(reader->job));
}

static bool has_files(const struct series *series)
{
	return series->stats && !series_is_gone(series);
}

bool stats_reader_needs_thread(const struct selection *selection)
{
	size_t count = 0;

	for (size_t i = 0; i < selection->count && count <= READ_AT_ONCE_MAX; i++)
		count += has_files(selection->series[i]);
	return count > READ_AT_ONCE_MAX;
}

/* Notes how long the cgroup has run, before its files are read. Returns whether it was idle. */
static bool note_activity(const struct stats_reader *reader, struct series *series,
                          struct totals *scratch)
{
	struct cgroup_stats *stats = series->stats;

	if (series_collect(series, reader->host->cpus, false, scratch) < 0)
		return false;
	if (cgroup_stats_is_idle(stats, scratch))
		return true;
	stats->unchanged = false;
	stats->ran_ns = cgroup_stats_ran_ns(scratch);
	return false;
}

void stats_reader_read(struct stats_reader *reader, const struct selection *selection)
{
	const struct cgroupfs *hierarchy = reader->host->hierarchy;
	_cleanup_(totals_deinit) struct totals scratch = {};

	if (stats_reader_needs_thread(selection))
		return;
	for (size_t i = 0; i < selection->count; i++) {
		struct series *series = selection->series[i];

		if (!has_files(series))
			continue;

		struct stats_sample sample = { .wanted = series->stats->wanted };

		note_activity(reader, series, &scratch);
		stats_sample_read(&sample, hierarchy->fd,
		                  cgroupfs_relative_path(hierarchy, series->path),
		                  series->cgroup_id);
		cgroup_stats_add(series->stats, &sample);
	}
}

/* Adds a sample that has failed, or with code 0, one that finds nothing new. */
static void add_without_reading(struct cgroup_stats *stats, int code)
{
	struct stats_sample sample = { stats->wanted, clock_now_ns(CLOCK_MONOTONIC), {}, {} };

	for (size_t i = 0; i < WAIT_FILE_EVENTS; i++) {
		sample.ns[i] = stats->totals[i].last;
		sample.codes[i] = code < 0 ? code : stats->totals[i].code;
	}
	cgroup_stats_add(stats, &sample);
}

static int add_queued(struct stats_job *job, const struct stats_reader *reader)
{
	struct series *series = NULL;

	TAILQ_FOREACH(series, &reader->registry->live, link) {
		if (!series->stats || !series->stats->queued)
			continue;

		struct stats_item *item = ARRAY_APPEND(job->items, job->count);

		if (!item)
			return -ENOMEM;
		*item = (struct stats_item){
			series->cgroup_id,
			series->serial,
			strdup(cgroupfs_relative_path(reader->host->hierarchy, series->path)),
			{ .wanted = series->stats->wanted },
		};
		if (!item->relative_path)
			return -ENOMEM;
	}
	return 0;
}

static void on_job_done(evutil_socket_t fd, short what, void *userdata);

static int start_thread(struct stats_reader *reader)
{
	_cleanup_(stats_job_unrefp) struct stats_job *job = malloc(sizeof(*job));

	if (!job)
		return -ENOMEM;
	*job = (struct stats_job){ .n_owners = 1, .hierarchy_fd = -1, .done_fd = -1 };

	int r = add_queued(job, reader);

	if (r < 0 || job->count == 0)
		return r;
	job->hierarchy_fd = fcntl(reader->host->hierarchy->fd, F_DUPFD_CLOEXEC, 0);
	job->done_fd = eventfd(0, EFD_CLOEXEC);
	if (job->hierarchy_fd < 0 || job->done_fd < 0)
		return -EMFILE;
	reader->job_event =
		loop_add(reader->host->base, job->done_fd, EV_READ, 0, on_job_done, reader);
	job->n_owners++;
	r = reader->job_event ? thread_start(run_job, job) : -ENOMEM;
	if (r < 0) {
		job->n_owners--;
		loop_remove(TAKE(reader->job_event));
		return -ENOMEM;
	}
	reader->job = TAKE(job);
	return 0;
}

/* Starts a job for the queued series, if there are any. If it cannot, their values are partial. */
static void start_job(struct stats_reader *reader)
{
	const int r = start_thread(reader);
	struct series *series = NULL;

	TAILQ_FOREACH(series, &reader->registry->live, link) {
		if (!series->stats || !series->stats->queued)
			continue;
		series->stats->queued = false;
		if (r < 0)
			add_without_reading(series->stats, r);
	}
}

static void enqueue(struct refresh_queue *queue, struct refresh_request *request)
{
	refresh_request_cancel(request);
	request->queue = queue;
	TAILQ_INSERT_TAIL(queue, request, link);
}

static void move_requests(struct refresh_queue *to, struct refresh_queue *from)
{
	while (!TAILQ_EMPTY(from))
		enqueue(to, TAILQ_FIRST(from));
}

static void on_job_done(evutil_socket_t fd, short what, void *userdata)
{
	struct stats_reader *reader = userdata;
	_cleanup_(stats_job_unrefp) struct stats_job *job = TAKE(reader->job);
	struct refresh_queue ready = TAILQ_HEAD_INITIALIZER(ready);

	loop_remove(TAKE(reader->job_event));
	for (const struct stats_item *item = job->items; item < job->items + job->count; item++)
		for (struct series *series =
		             id_map_get(&reader->registry->by_cgroup, item->cgroup_id);
		     series; series = series->next_in_cgroup)
			if (series->serial == item->serial && series->stats)
				cgroup_stats_add(series->stats, &item->sample);

	move_requests(&ready, &reader->waiting);
	start_job(reader);
	move_requests(reader->job ? &reader->waiting : &ready, &reader->next);
	for (struct refresh_request *request = NULL; (request = TAILQ_FIRST(&ready));) {
		refresh_request_cancel(request);
		reader->done(reader->host, request);
	}
}

bool stats_reader_start(struct stats_reader *reader, const struct selection *selection,
                        struct refresh_request *request)
{
	_cleanup_(totals_deinit) struct totals scratch = {};
	const bool was_busy = reader->job;

	for (size_t i = 0; i < selection->count; i++) {
		struct series *series = selection->series[i];

		if (!has_files(series))
			continue;
		if (note_activity(reader, series, &scratch))
			add_without_reading(series->stats, 0);
		else
			series->stats->queued = true;
	}
	if (!was_busy)
		start_job(reader);
	if (reader->job && request)
		enqueue(was_busy ? &reader->next : &reader->waiting, request);
	return reader->job;
}
