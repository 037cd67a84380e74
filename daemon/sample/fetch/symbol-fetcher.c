#include "daemon/sample/fetch/symbol-fetcher.h"

#include "daemon/sample/fetch/dso-jobs.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"

#include <sys/param.h>

int symbol_fetcher_init(struct symbol_fetcher *fetcher, struct event_base *base,
                        struct processes *processes, struct cgroup_filter *filter)
{
	*fetcher = (struct symbol_fetcher){ .processes = processes, .filter = filter };
	perf_map_watcher_init(&fetcher->perf_maps, fetcher);
	return reader_pool_init(&fetcher->readers, base);
}

void symbol_fetcher_stop(struct symbol_fetcher *fetcher)
{
	if (fetcher->readers.timer)
		symbol_fetcher_configure(fetcher, fetcher->cache.bytes_max, 0);
	reader_pool_deinit(&fetcher->readers);
}

void symbol_fetcher_deinit(struct symbol_fetcher *fetcher)
{
	perf_map_watcher_deinit(&fetcher->perf_maps);
	id_map_deinit(&fetcher->open_searches);
	dso_table_deinit(&fetcher->dsos);
	symbol_cache_deinit(&fetcher->cache);
}

void symbol_fetcher_configure(struct symbol_fetcher *fetcher, size_t bytes_max, size_t descriptors)
{
	const size_t n_readers = MIN((descriptors + 1) / 2, READERS_MAX);

	fetcher->perf_maps.descriptors_max = descriptors - n_readers;
	symbol_cache_resize(&fetcher->cache, bytes_max);
	reader_pool_set_limit(&fetcher->readers, n_readers);

	/*
	 * One reader is started now, since the first sampled process may exit sooner than a reader
	 * can start.
	 */
	if (n_readers > 0)
		reader_pool_start_one(&fetcher->readers);
	else
		perf_map_watcher_clear(&fetcher->perf_maps);
}

struct cgroup_key symbol_fetcher_key_of(const struct symbol_fetcher *fetcher,
                                        const struct process *process)
{
	const struct sampled_cgroup *cgroup =
		cgroup_filter_find(fetcher->filter, process->cgroup_id);

	return cgroup ? cgroup->key : (struct cgroup_key){ process->cgroup_id, process->cgroup_id };
}

int symbol_fetcher_cache_result(struct symbol_fetcher *fetcher, const struct read_job *job,
                                struct read_result *result, struct symbol_entry **ret)
{
	const struct reader_message *message = &result->message;

	if (message->code < 0)
		return message->code;
	*ret = symbol_cache_add(&fetcher->cache, TAKE(result->bytes), message->size,
	                        message->digest, job->cgroup);
	return *ret ? 0 : -ENOMEM;
}

int symbol_fetcher_submit_maps_job(struct symbol_fetcher *fetcher, struct process *process,
                                   bool inherited, const struct read_job_ops *ops)
{
	struct maps_job *own = malloc(sizeof(*own));

	if (!own)
		return -ENOMEM;
	*own = (struct maps_job){
		.job = { .ops = ops,
		         .cgroup = symbol_fetcher_key_of(fetcher, process),
		         .resource = hash_add(READER_MAPS, process->pid),
		         .request.job = READER_MAPS },
		.fetcher = fetcher,
		.process = process,
	};
	processes_list_tasks(fetcher->processes, process, inherited, own->job.request.tasks);

	const int r = reader_pool_submit(&fetcher->readers, &own->job);

	if (r < 0)
		free(own);
	else
		processes_pin(fetcher->processes, process);
	return r;
}

static void finish_maps(struct read_job *job, struct read_result *result);

/* finish_maps() compares a job's ops with these two, to tell a fetch from a prefetch. */
static const struct read_job_ops fetch_ops = { .finish = finish_maps };
static const struct read_job_ops prefetch_ops = { .finish = finish_maps };

static void finish_maps(struct read_job *job, struct read_result *result)
{
	_cleanup_free_ struct maps_job *own = (struct maps_job *)job;
	struct symbol_fetcher *fetcher = own->fetcher;
	struct process *process = own->process;
	const struct reader_message *message = &result->message;
	const bool is_prefetch = job->ops == &prefetch_ops;

	process->maps_job_ns = 0;
	if (is_prefetch)
		fetcher->n_prefetches--;
	if (message->code == 0)
		processes_set_proc_maps(fetcher->processes, process, message->maps.task,
		                        result->bytes, message->maps.time_ns);

	/* After any other failure, the process's next sample leads to another attempt. */
	if (message->code == 0 || (message->code == -ESRCH && !is_prefetch))
		process->complete = true;
	if (process->name[0] == '\0' && process->current)
		processes_read_name(process->pid, process->pid, process->name);
	if (process->complete && process->n_samples > 0)
		symbol_fetcher_fetch(fetcher, process);
	processes_unpin(fetcher->processes, process);
}

/* Returns whether it has submitted a job, which it does not while another is pending. */
static bool request_maps(struct symbol_fetcher *fetcher, struct process *process,
                         const struct read_job_ops *ops)
{
	if (symbol_fetcher_owns_job(fetcher, process->maps_job_ns) ||
	    symbol_fetcher_submit_maps_job(fetcher, process, true, ops) < 0)
		return false;
	process->maps_job_ns = clock_now_ns(CLOCK_MONOTONIC);
	return true;
}

/*
 * A parent that forks once will fork again. If its mappings are known, its later children share
 * them and the files that have been found for them, and need no job.
 */
static void prefetch_parent(struct symbol_fetcher *fetcher, const struct process *process)
{
	if (process->is_fork && fetcher->worker_ns == 0 &&
	    process_is_running(id_map_get(&fetcher->processes->by_pid, process->parent_pid)))
		symbol_fetcher_prefetch_maps(fetcher, process->parent_pid, process->cgroup_id);
}

void symbol_fetcher_fetch(struct symbol_fetcher *fetcher, struct process *process)
{
	process->needs_fetch = false;
	process->fetched_ns = process->sampled_ns;
	if (!process->complete && request_maps(fetcher, process, &fetch_ops))
		prefetch_parent(fetcher, process);
	dso_jobs_submit(fetcher, process);
	if (process->has_jit)
		perf_map_watcher_add(&fetcher->perf_maps, process);
}

void symbol_fetcher_run(struct symbol_fetcher *fetcher, uint64_t deadline_ns)
{
	struct process *process = NULL;

	while ((process = processes_next_to_fetch(fetcher->processes))) {
		symbol_fetcher_fetch(fetcher, process);
		if (clock_now_ns(CLOCK_MONOTONIC) > deadline_ns)
			break;
	}
	perf_map_watcher_run(&fetcher->perf_maps);
}

void symbol_fetcher_prefetch_maps(struct symbol_fetcher *fetcher, uint32_t pid, uint64_t cgroup_id)
{
	struct process *process = processes_add_existing(fetcher->processes, pid);

	if (!process)
		return;
	process->cgroup_id = cgroup_id;
	if (request_maps(fetcher, process, &prefetch_ops))
		fetcher->n_prefetches++;
}
