#include "daemon/history/sample-recorder.h"

#include "daemon/base/log.h"
#include "daemon/base/workers.h"
#include "daemon/history/sum-worker.h"
#include "lib/base/array.h"
#include "lib/base/hash.h"
#include "lib/base/loop.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* More than the worker waits for files and for the symbol parser together. */
#define JOB_NS_MAX (60 * NS_PER_S)
/* When the daemon stops: for a worker that is running, and again for the last. */
#define STOP_WAIT_NS (10 * NS_PER_S)
/* The least time from one worker's start to that of one that a full sample store asks for. */
#define PAUSE_NS (100 * NS_PER_MS)
#define REAP_NS (100 * NS_PER_MS)
#define EXPIRY_NS (10 * NS_PER_S)
#define CATCH_UP_NS_MAX (3 * NS_PER_S)

enum {
	READ_SIZE = 256 * 1024
};

DEFINE_CLEANUP(struct sample_recorder *, sample_recorder_free)

static bool is_running(const struct sample_recorder *samples)
{
	return samples->job.fd >= 0;
}

static void stop_job(struct sum_job *job)
{
	if (job->fd >= 0)
		kill(-job->pid, SIGKILL);
	loop_remove(TAKE(job->readable));
	closep(&job->fd);
	buffer_deinit(&job->reply);
}

/* The worker has been killed, and holds no file that could make this wait for long. */
static void reap(struct sum_job *job, int options)
{
	if (job->pid > 0 && waitpid(job->pid, NULL, options) != 0)
		job->pid = 0;
}

static bool is_covered(const struct coverage *coverage, const struct summed_block *block)
{
	uint32_t kinds =
		block->cgroup.id == HISTORY_HOST ? 0 : coverage_of(coverage, block->path).kinds;

	for (size_t i = 0; block->cgroup.id == HISTORY_HOST && i < coverage->count; i++)
		kinds |= coverage->rules[i].kinds;
	return kinds & sample_kind_mask(block->kind);
}

/* Blocks that wait for the disk do not expire, but are thinned to make room. */
static void tidy_up(struct sample_recorder *samples)
{
	struct sample_store *store = &samples->sampling->store;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const struct coverage *coverage = &samples->sampling->coverage;
	uint64_t oldest_ns = UINT64_MAX;

	for (size_t i = 0; i < samples->blocks.count; i++) {
		struct summed_block *block = samples->blocks.items[i];

		if (!recorder_is_on(samples->recorder))
			block->is_removed = block->to_ns + store->span_ns < now_ns ||
			                    (samples->has_changed && !is_covered(coverage, block));
		if (!block->is_removed)
			oldest_ns = MIN(oldest_ns, block->from_ns);
	}
	summed_blocks_sweep(&samples->blocks);
	symbol_leases_release(&samples->leases, oldest_ns, now_ns);
	store->summed_bytes = samples->blocks.bytes;
	sample_store_expire(store, now_ns);
	/* The reload has left what was not summed yet. */
	if (samples->has_changed && !samples->sampling->out_of_memory)
		sample_store_restrict(store, coverage);
	samples->has_changed &= samples->is_due;
}

/* The recorder must be filling a batch. */
static void add_to_batch(struct sample_recorder *samples)
{
	_cleanup_(buffer_deinit) struct buffer room = {};

	symbol_leases_store(&samples->leases, samples->recorder, samples->written_ns,
	                    samples->summed_ns);
	for (size_t i = 0; i < samples->blocks.count; i++) {
		struct summed_block *block = samples->blocks.items[i];
		struct history_block stored;

		block->is_removed = true;
		if (summed_block_expand(block, &room, &stored) < 0)
			continue;
		if (block->cgroup.id != HISTORY_HOST)
			recorder_add_cgroup(samples->recorder, block->cgroup.id, block->path);
		recorder_add_block(samples->recorder, &stored);
	}
	summed_blocks_sweep(&samples->blocks);
	samples->written_ns = samples->summed_ns;
}

/* After a failure the samples are still raw, and the next worker takes them too. */
static void finish_job(struct sample_recorder *samples)
{
	struct sum_job *job = &samples->job;
	struct sample_store *store = &samples->sampling->store;

	if (sum_worker_read_reply(samples) < 0) {
		log_warning("a worker process has failed to sum the last samples");
		if (store->n_evicted_early != job->n_evicted_early)
			sample_store_note_loss(store, job->to_ns);
	} else {
		samples->summed_ns = job->to_ns;
		store->first_unsummed = store->generation;
	}
	stop_job(job);
}

/* Returns whether there is more to come. */
static bool read_reply(struct sum_job *job)
{
	char *room = buffer_room(&job->reply, READ_SIZE);
	const ssize_t n = room ? recv(job->fd, room, READ_SIZE, MSG_DONTWAIT) : 0;

	if (n > 0)
		buffer_commit(&job->reply, room + n);
	return n > 0 || (n < 0 && (errno == EAGAIN || errno == EINTR));
}

static void end_job(struct sample_recorder *samples)
{
	finish_job(samples);
	if (samples->job.is_for_disk && recorder_is_writing(samples->recorder) &&
	    samples->blocks.count > 0) {
		recorder_begin_extra(samples->recorder);
		add_to_batch(samples);
		recorder_commit_extra(samples->recorder);
	}
	tidy_up(samples);
	loop_schedule(samples->timer, REAP_NS);
	if (samples->is_due)
		sample_recorder_flush(samples);
}

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	struct sample_recorder *samples = userdata;

	if (!read_reply(&samples->job))
		end_job(samples);
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct sample_recorder *samples = userdata;

	if (is_running(samples)) {
		end_job(samples);
		return;
	}
	reap(&samples->job, WNOHANG);
	tidy_up(samples);
	if (samples->job.pid > 0 || samples->blocks.count > 0)
		loop_schedule(samples->timer,
		              samples->job.pid > 0
		                      ? REAP_NS
		                      : MIN(EXPIRY_NS, samples->sampling->store.span_ns));
	else
		event_del(samples->timer);
}

static void before_fork(void *userdata)
{
	struct sample_recorder *samples = userdata;
	struct sampling *sampling = samples->sampling;

	symbol_leases_check(&samples->leases, samples->recorder);
	symbol_leases_hold_all(&samples->leases, &sampling->fetcher.cache);
	samples->job.to_ns = sampling->gaps.closed_ns = clock_now_ns(CLOCK_MONOTONIC);
	samples->job.n_evicted_early = sampling->store.n_evicted_early;
	sampling->store.generation++;
}

static size_t list_descriptors(void *userdata, int *fds)
{
	return sampling_list_worker_descriptors(((struct sample_recorder *)userdata)->sampling,
	                                        fds);
}

static void start_job(struct sample_recorder *samples, bool is_for_disk)
{
	const struct worker_hooks hooks = { before_fork, list_descriptors, .userdata = samples };
	struct sum_job *job = &samples->job;

	reap(job, 0);
	/* A tick may come just after a full sample store has asked for a worker. */
	samples->sampling->store.is_busy = !is_for_disk || (job->to_ns > 0 && !job->is_for_disk);
	job->is_for_disk = is_for_disk;

	const pid_t pid = worker_start(&hooks, sum_worker_run, samples, &job->fd);

	if (pid < 0) {
		log_warning("cannot start a worker process to sum samples: %s", strerror(-pid));
		return;
	}
	job->pid = pid;
	job->readable = loop_add(samples->sampling->host.base, job->fd, EV_READ | EV_PERSIST, 0,
	                         on_readable, samples);
	if (!job->readable || loop_schedule(samples->timer, JOB_NS_MAX) < 0)
		stop_job(job);
}

/* Whether anything is sampled, or has been and is not on its way to the disk. */
static bool has_work(const struct sample_recorder *samples)
{
	const struct sampling *sampling = samples->sampling;

	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		if (!sampler_is_sideband(sampler) && sampler->selection.n_events > 0)
			return true;
	return samples->blocks.count > 0 ||
	       sampling->store.newest_generation >= sampling->store.first_unsummed;
}

void sample_recorder_flush(struct sample_recorder *samples)
{
	samples->is_due = is_running(samples) && recorder_is_on(samples->recorder);
	if (is_running(samples) || !recorder_is_on(samples->recorder))
		return;
	if (!has_work(samples)) {
		samples->written_ns = samples->summed_ns = clock_now_ns(CLOCK_MONOTONIC);
		return;
	}
	/* This drains the rings, which may start a job. */
	sampling_has_caught_up(samples->sampling, 0);
	if (is_running(samples))
		samples->is_due = true;
	else
		start_job(samples, true);
}

static void on_store_filling(void *userdata)
{
	struct sample_recorder *samples = userdata;

	if (!is_running(samples) && !samples->job.is_last &&
	    clock_now_ns(CLOCK_MONOTONIC) > samples->job.to_ns + PAUSE_NS)
		start_job(samples, false);
}

static void wait_for_job(struct sample_recorder *samples)
{
	const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + STOP_WAIT_NS;

	if (!is_running(samples))
		return;
	while (read_reply(&samples->job) && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns)
		poll(&(struct pollfd){ .fd = samples->job.fd, .events = POLLIN }, 1, 100);
	finish_job(samples);
}

static void on_tick(void *userdata, struct recorder *recorder, const struct recorder_tick *tick)
{
	struct sample_recorder *samples = userdata;

	if (tick->kind == TICK_REGULAR)
		sample_recorder_flush(samples);
	if (tick->kind != TICK_LAST)
		return;
	samples->job.is_last = true;
	wait_for_job(samples);
	sampling_catch_up(samples->sampling);
	live_unwinder_flush(&samples->sampling->unwinder);
	if (has_work(samples))
		start_job(samples, true);
	wait_for_job(samples);
	add_to_batch(samples);
}

void sample_recorder_apply(struct sample_recorder *samples)
{
	struct sample_store *store = &samples->sampling->store;

	store->keeps_unsummed = recorder_is_on(samples->recorder);
	samples->has_changed = true;
	/* If nothing is sampled any more, there is no use in the sum. */
	if (!store->keeps_unsummed && samples->sampling->coverage.count == 0 &&
	    is_running(samples)) {
		stop_job(&samples->job);
		loop_schedule(samples->timer, REAP_NS);
	}
	if (!is_running(samples))
		tidy_up(samples);
}

bool sample_recorder_has_caught_up(const struct sample_recorder *samples, uint64_t time_ns)
{
	return !is_running(samples) ||
	       samples->job.n_evicted_early == samples->sampling->store.n_evicted_early ||
	       clock_now_ns(CLOCK_MONOTONIC) > time_ns + CATCH_UP_NS_MAX;
}

int sample_recorder_new(struct sampling *sampling, struct recorder *recorder,
                        const struct settings *settings, struct sample_recorder **ret)
{
	_cleanup_(sample_recorder_freep) struct sample_recorder *samples = malloc(sizeof(*samples));
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (!samples)
		return -ENOMEM;
	*samples = (struct sample_recorder){
		.sampling = sampling,
		.recorder = recorder,
		.settings = settings,
		.started_ns = now_ns,
		.written_ns = now_ns,
		.summed_ns = now_ns,
		.job.fd = -1,
		.timer = evtimer_new(sampling->host.base, on_timer, samples),
	};
	symbol_leases_init(&samples->leases);
	pull_ends_init(&samples->pull_ends);
	if (!samples->timer || recorder_add_source(recorder, on_tick, samples) < 0)
		return -ENOMEM;
	sampling->on_store_filling = on_store_filling;
	sampling->store_filling_userdata = samples;
	sampling->store.generation = sampling->store.first_unsummed = 1;
	/* Keys are made of these, and must differ from those of every other run. */
	sampling->fetcher.cache.last_serial = hash_add(clock_now_ns(CLOCK_REALTIME), now_ns << 20);
	*ret = TAKE(samples);
	return 0;
}

void sample_recorder_free(struct sample_recorder *samples)
{
	if (!samples)
		return;
	samples->sampling->on_store_filling = NULL;
	stop_job(&samples->job);
	reap(&samples->job, 0);
	loop_remove(samples->timer);
	summed_blocks_deinit(&samples->blocks);
	symbol_leases_deinit(&samples->leases);
	pull_ends_deinit(&samples->pull_ends);
	free(samples);
}
