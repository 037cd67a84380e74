#include "daemon/sample/collect/inspector.h"

#include "daemon/sample/collect/cgroup-filter.h"
#include "daemon/sample/collect/dso-jobs.h"
#include "daemon/sample/collect/moved-memory.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/base/loop.h"

#include <sys/param.h>

/* With the parser's own 30 s, it is less than a client waits for a reply. */
#define WORKER_WAIT_NS (15 * NS_PER_S)

enum {
	MEETINGS_MAX = 64,
	/* A worker is short-lived, and may take this many times the cache's limit. */
	WORKER_CACHE_FACTOR = 4
};

struct maps_job {
	struct read_job job;
	struct inspector *inspector;
	struct process *process;
	bool is_meeting;
};

DEFINE_CLEANUP(struct event_base *, event_base_free)

int inspector_init(struct inspector *inspector, struct event_base *base,
                   struct processes *processes, struct cgroup_filter *filter)
{
	*inspector = (struct inspector){ .processes = processes, .filter = filter };
	jit_maps_init(&inspector->jit_maps, inspector);
	return readers_new(base, &inspector->readers);
}

void inspector_stop(struct inspector *inspector)
{
	if (inspector->readers)
		inspector_configure(inspector, inspector->cache.bytes_max, 0);
	readers_free(TAKE(inspector->readers));
}

void inspector_deinit(struct inspector *inspector)
{
	jit_maps_deinit(&inspector->jit_maps);
	id_map_deinit(&inspector->open_searches);
	binaries_deinit(&inspector->binaries);
	symbol_cache_deinit(&inspector->cache);
}

void inspector_configure(struct inspector *inspector, size_t bytes_max, size_t descriptors)
{
	const size_t n_readers = MIN((descriptors + 1) / 2, READERS_MAX);

	inspector->descriptors = descriptors;
	inspector->jit_maps.descriptors_max = descriptors - n_readers;
	symbol_cache_resize(&inspector->cache, bytes_max);
	readers_set_limit(inspector->readers, n_readers);

	/* The first process to be sampled may be gone in the time that a reader takes to start. */
	if (n_readers > 0)
		readers_start_one(inspector->readers);
	else
		jit_maps_clear(&inspector->jit_maps);
}

struct cgroup_key inspector_cgroup_of(const struct inspector *inspector,
                                      const struct process *process)
{
	const struct sampled_cgroup *member =
		cgroup_filter_find(inspector->filter, process->cgroup_id);

	return (struct cgroup_key){ process->cgroup_id,
		                    member ? hash_add_text(0, member->path,
		                                           member->cover.owner_length)
		                           : process->cgroup_id };
}

int inspector_keep(struct inspector *inspector, const struct read_job *job,
                   struct read_result *result, struct symbol_entry **ret)
{
	const struct reader_message *message = &result->message;

	if (message->code < 0)
		return message->code;
	*ret = symbol_cache_add(&inspector->cache, TAKE(result->bytes), message->size,
	                        message->digest, job->cgroup);
	return *ret ? 0 : -ENOMEM;
}

static void inspect(struct inspector *inspector, struct process *process);

static void finish_maps(struct read_job *job, struct read_result *result)
{
	_cleanup_free_ struct maps_job *own = (struct maps_job *)job;
	struct inspector *inspector = own->inspector;
	struct process *process = own->process;
	const struct reader_message *message = &result->message;

	process->maps_job_ns = 0;
	inspector->n_meetings -= own->is_meeting;
	if (message->code == 0)
		processes_take_maps(inspector->processes, process, message->maps.task,
		                    result->bytes, message->maps.time_ns);

	/* After any other failure, it is tried again for a later sample. */
	if (message->code == 0 || (message->code == -ESRCH && !own->is_meeting))
		process->complete = true;
	if (process->name[0] == '\0' && process->current)
		processes_read_name(process->pid, process->pid, process->name);
	if (process->complete && process->n_samples > 0)
		inspect(inspector, process);
	processes_unpin(inspector->processes, process);
}

static void ask_for_maps(struct inspector *inspector, struct process *process, bool is_meeting)
{
	static const struct read_job_ops ops = { .finish = finish_maps };
	struct maps_job *own =
		inspector_owns_job(inspector, process->maps_job_ns) ? NULL : malloc(sizeof(*own));

	if (!own)
		return;
	*own = (struct maps_job){
		.job = { .ops = &ops,
		         .cgroup = inspector_cgroup_of(inspector, process),
		         .resource = hash_add(READER_MAPS, process->pid),
		         .request.job = READER_MAPS },
		.inspector = inspector,
		.process = process,
		.is_meeting = is_meeting,
	};
	processes_list_tasks(inspector->processes, process, true, own->job.request.tasks);
	if (readers_submit(inspector->readers, &own->job) < 0) {
		free(own);
		return;
	}
	processes_pin(inspector->processes, process);
	process->maps_job_ns = clock_now_ns(CLOCK_MONOTONIC);
	inspector->n_meetings += is_meeting;
}

static void inspect(struct inspector *inspector, struct process *process)
{
	process->uninspected = false;
	process->inspected_ns = process->sampled_ns;
	if (!process->complete)
		ask_for_maps(inspector, process, false);
	binary_jobs_make(inspector, process);
	if (process->has_jit)
		jit_maps_watch(&inspector->jit_maps, process);
}

void inspector_run(struct inspector *inspector, uint64_t deadline_ns)
{
	for (struct process *process = NULL;
	     (process = processes_next_uninspected(inspector->processes));) {
		inspect(inspector, process);
		if (clock_now_ns(CLOCK_MONOTONIC) > deadline_ns)
			break;
	}
	jit_maps_run(&inspector->jit_maps);
}

bool inspector_can_meet(const struct inspector *inspector)
{
	return inspector->n_meetings < MEETINGS_MAX;
}

void inspector_meet(struct inspector *inspector, uint32_t pid, uint64_t cgroup_id)
{
	struct process *process = processes_meet(inspector->processes, pid);

	if (!process)
		return;
	process->cgroup_id = cgroup_id;
	ask_for_maps(inspector, process, true);
}

static void wait_for_jobs(const struct inspector *inspector, struct event_base *base)
{
	while (readers_count_jobs(inspector->readers) > 0 &&
	       clock_now_ns(CLOCK_MONOTONIC) < inspector->worker_ns + WORKER_WAIT_NS)
		if (event_base_loop(base, EVLOOP_ONCE) != 0)
			break;
}

int inspector_complete(struct inspector *inspector, const struct id_map *processes, bool with_data)
{
	_cleanup_(event_base_freep) struct event_base *base = event_base_new();
	const struct readers *daemon = inspector->readers;

	/* The daemon's readers and jobs are left as they are, with the memory that they hold. */
	if (!base || readers_new(base, &inspector->readers) < 0)
		return -ENOMEM;
	readers_avoid_stuck(inspector->readers, daemon);
	inspector->worker_ns = clock_now_ns(CLOCK_MONOTONIC);
	inspector->open_searches = (struct id_map){};
	inspector->cache.bytes_max =
		MIN(inspector->cache.bytes_max, SIZE_MAX / WORKER_CACHE_FACTOR) *
		WORKER_CACHE_FACTOR;
	readers_set_limit(inspector->readers, READERS_MAX);
	jit_maps_close_others(&inspector->jit_maps, processes);

	for (size_t i = 0; i < id_map_count(processes); i++)
		inspect(inspector, id_map_at(processes, i));
	wait_for_jobs(inspector, base);
	for (size_t i = 0; with_data && i < id_map_count(processes); i++)
		moved_memory_look_for(inspector, id_map_at(processes, i));
	wait_for_jobs(inspector, base);

	readers_free(TAKE(inspector->readers));
	jit_maps_close_others(&inspector->jit_maps, &(struct id_map){});
	return 0;
}
