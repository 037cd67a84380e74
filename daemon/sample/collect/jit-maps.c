#include "daemon/sample/collect/jit-maps.h"

#include "daemon/sample/collect/inspector.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"

#include <sys/param.h>

/* The map is looked for at growing intervals, in case it is deleted before its process ends. */
#define WAIT_MIN_NS (25 * NS_PER_MS)
#define WAIT_MAX_NS (5 * NS_PER_S)

/* It pins its process, and has at most one job at a time. */
struct jit_watch {
	struct read_job job;
	LIST_ENTRY(jit_watch) link;
	struct jit_maps *maps;
	struct process *process;
	int fds[READER_FDS];
	/* CLOCK_MONOTONIC: when its job was made, or 0 if it has none. */
	uint64_t job_ns;
	uint64_t due_ns;
	uint64_t wait_ns;
};

void jit_maps_init(struct jit_maps *maps, struct inspector *inspector)
{
	*maps = (struct jit_maps){ .inspector = inspector };
}

void jit_maps_deinit(struct jit_maps *maps)
{
	id_map_deinit(&maps->held_by_subtree);
}

/* A subtree may hold as many as are left for the others. */
static bool book_descriptor(struct jit_maps *maps, uint64_t subtree)
{
	size_t *held = id_map_get(&maps->held_by_subtree, subtree);

	if (maps->descriptors + (held ? *held : 0) >= maps->descriptors_max)
		return false;
	if (!held) {
		held = calloc(1, sizeof(*held));
		if (!held || id_map_put(&maps->held_by_subtree, subtree, held) < 0) {
			free(held);
			return false;
		}
	}
	++*held;
	maps->descriptors++;
	return true;
}

static void refund_descriptor(struct jit_maps *maps, uint64_t subtree)
{
	size_t *held = id_map_get(&maps->held_by_subtree, subtree);

	maps->descriptors--;
	if (--*held > 0)
		return;
	id_map_remove(&maps->held_by_subtree, subtree);
	free(held);
}

static void watch_free(struct jit_watch *watch)
{
	struct inspector *inspector = watch->maps->inspector;

	for (size_t i = 0; i < READER_FDS; i++)
		if (watch->fds[i] >= 0)
			refund_descriptor(watch->maps, watch->job.cgroup.subtree);
	readers_close(inspector->readers, watch->job.cgroup, watch->fds);
	LIST_REMOVE(watch, link);
	watch->process->jit_watch = NULL;
	processes_unpin(inspector->processes, watch->process);
	free(watch);
}

static void take_text(struct jit_watch *watch, struct read_result *result)
{
	struct process *process = watch->process;
	struct symbol_entry *entry = NULL;

	process->perf_map.failure =
		inspector_keep(watch->maps->inspector, &watch->job, result, &entry);
	if (!entry)
		return;
	symbol_entry_unref(process->perf_map.entry);
	process->perf_map.entry = entry;
	process->perf_map.file_key = result->message.perf_map.file_key;
}

static void finish(struct read_job *job, struct read_result *result)
{
	struct jit_watch *watch = (struct jit_watch *)job;
	const struct perf_map_owner *owner = &result->message.perf_map.owner;

	watch->job_ns = 0;
	if (owner->inner_pid != 0)
		watch->process->perf_map.owner = *owner;
	if (job->request.perf_map.wants_text) {
		take_text(watch, result);
		if (watch->maps->inspector->worker_ns == 0)
			watch_free(watch);
		return;
	}
	for (size_t i = READER_FDS; i-- > 0;)
		if (result->fds[i] >= 0 && watch->fds[i] < 0 &&
		    book_descriptor(watch->maps, job->cgroup.subtree))
			watch->fds[i] = take_fd(&result->fds[i]);
	watch->due_ns = clock_now_ns(CLOCK_MONOTONIC) + watch->wait_ns;
	watch->wait_ns = MIN(2 * watch->wait_ns, WAIT_MAX_NS);
}

static int ask(struct jit_watch *watch, bool wants_text)
{
	struct inspector *inspector = watch->maps->inspector;
	const struct process *process = watch->process;

	watch->job.request = (struct reader_request){
		.job = READER_PERF_MAP,
		.tasks = { process_is_running(process) ? process->pid : 0 },
		.size_max = inspector_size_max(inspector),
		.perf_map = { process->pid,
		              processes_living_ancestor(inspector->processes, process),
		              process->perf_map.owner, process->born_ns, process->ended_ns,
		              wants_text },
	};

	const int r = readers_submit(inspector->readers, &watch->job);

	watch->job_ns = r < 0 ? 0 : clock_now_ns(CLOCK_MONOTONIC);
	if (r < 0)
		watch->process->perf_map.failure = r;
	return r;
}

static struct jit_watch *watch_new(struct jit_maps *maps, struct process *process)
{
	static const struct read_job_ops ops = { .finish = finish };
	struct jit_watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct jit_watch){
		.job = { .ops = &ops,
		         .cgroup = inspector_cgroup_of(maps->inspector, process),
		         .resource = hash_add(READER_PERF_MAP, 0),
		         .fds = watch->fds },
		.maps = maps,
		.process = process,
		.fds = { -1, -1 },
		.wait_ns = WAIT_MIN_NS,
	};
	LIST_INSERT_HEAD(&maps->watches, watch, link);
	processes_pin(maps->inspector->processes, process);
	return process->jit_watch = watch;
}

void jit_maps_watch(struct jit_maps *maps, struct process *process)
{
	const struct inspector *inspector = maps->inspector;
	const bool is_final = symbol_entry_is_kept(process->perf_map.entry) &&
	                      !process->jit_watch && !process_is_running(process);

	if (is_final || inspector->descriptors == 0)
		return;

	struct jit_watch *watch =
		process->jit_watch ? process->jit_watch : watch_new(maps, process);

	if (watch && inspector->worker_ns > 0 && !inspector_owns_job(inspector, watch->job_ns))
		ask(watch, true);
}

/* Once records have been lost, its exit may never be heard of. */
static bool is_over(const struct jit_watch *watch, uint64_t now_ns)
{
	const struct process *process = watch->process;

	if (process->ended_ns > 0)
		return now_ns > process->ended_ns + PERF_MAP_LAST_WRITE_NS;
	return !process->current || process->epoch != watch->maps->inspector->processes->epoch;
}

void jit_maps_run(struct jit_maps *maps)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (struct jit_watch *watch = LIST_FIRST(&maps->watches), *next = NULL; watch;
	     watch = next) {
		next = LIST_NEXT(watch, link);
		if (watch->job_ns > 0)
			continue;
		if (watch->process->n_samples == 0) {
			watch_free(watch);
		} else if (is_over(watch, now_ns)) {
			if (ask(watch, true) < 0)
				watch_free(watch);
		} else if (watch->fds[READER_FD_FILE] < 0 && now_ns >= watch->due_ns) {
			ask(watch, false);
		}
	}
}

void jit_maps_clear(struct jit_maps *maps)
{
	for (struct jit_watch *watch = LIST_FIRST(&maps->watches), *next = NULL; watch;
	     watch = next) {
		next = LIST_NEXT(watch, link);
		watch_free(watch);
	}
}

size_t jit_maps_list_descriptors(const struct jit_maps *maps, int *ret)
{
	const struct jit_watch *watch = NULL;
	size_t count = 0;

	LIST_FOREACH(watch, &maps->watches, link)
		for (size_t i = 0; i < READER_FDS; i++)
			if (watch->fds[i] >= 0)
				ret[count++] = watch->fds[i];
	return count;
}

void jit_maps_close_others(struct jit_maps *maps, const struct id_map *processes)
{
	struct jit_watch *watch = NULL;

	LIST_FOREACH(watch, &maps->watches, link)
		for (size_t i = 0; i < READER_FDS; i++)
			if (!id_map_get(processes, (uintptr_t)watch->process))
				closep(&watch->fds[i]);
}
