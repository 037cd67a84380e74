#include "daemon/sample/fetch/perf-map-watcher.h"

#include "daemon/sample/fetch/symbol-fetcher.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/base/list.h"

#include <sys/param.h>

/* The map is looked for at growing intervals, in case it is deleted before its process ends. */
#define WAIT_MIN_NS (25 * NS_PER_MS)
#define WAIT_MAX_NS (5 * NS_PER_S)
/* How soon the end of a process is noticed, until when its /tmp is kept busy. */
#define EXIT_CHECK_NS NS_PER_S

struct subtree_descriptors {
	struct hash_key key;
	size_t count;
};

void perf_map_watcher_init(struct perf_map_watcher *watcher, struct symbol_fetcher *fetcher)
{
	*watcher =
		(struct perf_map_watcher){ .fetcher = fetcher,
		                           .by_subtree = HASHMAP_OF(struct subtree_descriptors) };
}

void perf_map_watcher_deinit(struct perf_map_watcher *watcher)
{
	hashmap_deinit(&watcher->by_subtree);
}

/* A subtree gets another descriptor only while it holds fewer than remain free. */
static bool charge_descriptor(struct perf_map_watcher *watcher, uint64_t subtree)
{
	struct subtree_descriptors *own = hashmap_get(&watcher->by_subtree, subtree, 0);

	if (watcher->descriptors + (own ? own->count : 0) >= watcher->descriptors_max)
		return false;
	own = hashmap_ensure(&watcher->by_subtree, subtree, 0);
	if (!own)
		return false;
	own->count++;
	watcher->descriptors++;
	return true;
}

static void refund_descriptor(struct perf_map_watcher *watcher, uint64_t subtree)
{
	struct subtree_descriptors *own = hashmap_get(&watcher->by_subtree, subtree, 0);

	watcher->descriptors--;
	if (--own->count == 0)
		hashmap_remove(&watcher->by_subtree, subtree, 0);
}

static void watch_free(struct perf_map_watch *watch)
{
	struct symbol_fetcher *fetcher = watch->watcher->fetcher;

	for (size_t i = 0; i < READER_FDS; i++)
		if (watch->fds[i] >= 0)
			refund_descriptor(watch->watcher, watch->job.cgroup.subtree);
	reader_pool_close_fds(&fetcher->readers, watch->job.cgroup, watch->fds);
	LIST_REMOVE(watch, link);
	watch->process->perf_map_watch = NULL;
	processes_unpin(fetcher->processes, watch->process);
	free(watch);
}

static void cache_text(struct perf_map_watch *watch, struct read_result *result)
{
	struct process *process = watch->process;
	struct symbol_entry *entry = NULL;

	process->perf_map.failure =
		symbol_fetcher_cache_result(watch->watcher->fetcher, &watch->job, result, &entry);
	if (!entry)
		return;
	symbol_entry_unref(process->perf_map.entry);
	process->perf_map.entry = entry;
	process->perf_map.file_key = result->message.perf_map.file_key;
	process->perf_map.ended_ns = watch->job.request.perf_map.ended_ns;
}

/* After lost records, the exit of a process of an earlier epoch may never be reported. */
static bool has_process_ended(const struct perf_map_watch *watch, uint64_t now_ns)
{
	const struct process *process = watch->process;

	if (process->ended_ns > 0)
		return now_ns > process->ended_ns + PERF_MAP_LAST_WRITE_NS;
	return !process->current || process->epoch != watch->watcher->fetcher->processes->epoch;
}

static void on_finish(struct read_job *job, struct read_result *result)
{
	struct perf_map_watch *watch = (struct perf_map_watch *)job;
	const struct perf_map_owner *owner = &result->message.perf_map.owner;

	watch->job_ns = 0;
	if (owner->inner_pid != 0)
		watch->process->perf_map.owner = *owner;
	if (job->request.perf_map.wants_text) {
		cache_text(watch, result);
		if (watch->watcher->fetcher->worker_ns == 0 &&
		    has_process_ended(watch, clock_now_ns(CLOCK_MONOTONIC)))
			watch_free(watch);
		return;
	}
	for (size_t i = READER_FDS; i-- > 0;) {
		const int old = watch->fds[i];

		/* The pool has a reader close what is left in the result. */
		if (result->fds[i] >= 0 &&
		    (old >= 0 || charge_descriptor(watch->watcher, job->cgroup.subtree))) {
			watch->fds[i] = result->fds[i];
			result->fds[i] = old;
		}
	}
	watch->searched_ns = clock_now_ns(CLOCK_MONOTONIC);
	watch->due_ns = watch->searched_ns + watch->wait_ns;
	watch->wait_ns = MIN(2 * watch->wait_ns, WAIT_MAX_NS);
}

static int submit_job(struct perf_map_watch *watch, bool wants_text)
{
	struct symbol_fetcher *fetcher = watch->watcher->fetcher;
	const struct process *process = watch->process;

	watch->job.request = (struct reader_request){
		.job = READER_PERF_MAP,
		.size_max = symbol_fetcher_size_max(fetcher),
		.perf_map = { process->pid, processes_living_ancestor(fetcher->processes, process),
		              process->perf_map.owner, process->started_ns, process->ended_ns,
		              wants_text, process->perf_map.origin },
	};
	processes_list_tasks(fetcher->processes, process, false, watch->job.request.tasks);

	const int r = reader_pool_submit(&fetcher->readers, &watch->job);

	watch->job_ns = r < 0 ? 0 : clock_now_ns(CLOCK_MONOTONIC);
	if (r < 0)
		watch->process->perf_map.failure = r;
	return r;
}

static struct perf_map_watch *watch_new(struct perf_map_watcher *watcher, struct process *process)
{
	static const struct read_job_ops ops = { .finish = on_finish };
	struct perf_map_watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct perf_map_watch){
		.job = { .ops = &ops,
		         .cgroup = symbol_fetcher_key_of(watcher->fetcher, process),
		         .resource = hash_add(READER_PERF_MAP, 0),
		         .fds = watch->fds },
		.watcher = watcher,
		.process = process,
		.fds = { -1, -1 },
		.wait_ns = WAIT_MIN_NS,
	};
	LIST_INSERT_HEAD(&watcher->watches, watch, link);
	processes_pin(watcher->fetcher->processes, process);
	process->perf_map_watch = watch;
	return watch;
}

void perf_map_watcher_add(struct perf_map_watcher *watcher, struct process *process)
{
	const struct symbol_fetcher *fetcher = watcher->fetcher;
	const bool is_final = symbol_entry_is_kept(process->perf_map.entry) &&
	                      process->perf_map.ended_ns == process->ended_ns &&
	                      !process->perf_map_watch && !process_is_running(process);

	if (is_final || fetcher->readers.limit == 0)
		return;

	struct perf_map_watch *watch =
		process->perf_map_watch ? process->perf_map_watch : watch_new(watcher, process);

	if (watch && fetcher->worker_ns > 0 && !symbol_fetcher_owns_job(fetcher, watch->job_ns))
		submit_job(watch, true);
}

/* A process that runs may also put a new map in place of the one that is held. */
static bool is_search_due(const struct perf_map_watch *watch, uint64_t now_ns)
{
	return now_ns >= watch->due_ns &&
	       (watch->fds[READER_FD_FILE] < 0 || watch->process->sampled_ns > watch->searched_ns);
}

void perf_map_watcher_run(struct perf_map_watcher *watcher)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	LIST_FOREACH_SAFE(watch, &watcher->watches, link) {
		if (watch->job_ns > 0)
			continue;
		if (watch->process->n_samples == 0) {
			watch_free(watch);
		} else if (has_process_ended(watch, now_ns)) {
			if (submit_job(watch, true) < 0)
				watch_free(watch);
		} else if (is_search_due(watch, now_ns)) {
			submit_job(watch, false);
		}
	}
}

uint64_t perf_map_watcher_delay_ns(const struct perf_map_watcher *watcher)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const struct perf_map_watch *watch = NULL;
	uint64_t delay_ns = UINT64_MAX;

	LIST_FOREACH(watch, &watcher->watches, link) {
		const bool lacks_file = watch->fds[READER_FD_FILE] < 0;

		if (watch->process->ended_ns > 0)
			return 0;
		delay_ns = MIN(delay_ns, EXIT_CHECK_NS);
		if (lacks_file && watch->job_ns > 0)
			delay_ns = MIN(delay_ns, watch->wait_ns);
		else if (lacks_file)
			delay_ns = MIN(delay_ns, watch->due_ns - MIN(watch->due_ns, now_ns));
	}
	return delay_ns;
}

void perf_map_watcher_clear(struct perf_map_watcher *watcher)
{
	LIST_FOREACH_SAFE(watch, &watcher->watches, link)
		watch_free(watch);
}
