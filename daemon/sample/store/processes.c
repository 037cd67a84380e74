#include "daemon/sample/store/processes.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <inttypes.h>

/* A sampled process is looked at again after this, so that the cache knows what is in use. */
#define INSPECTION_INTERVAL_NS (10 * NS_PER_S)

enum {
	ANCESTORS_MAX = 16,
	PROC_PATH_MAX = 64
};

void processes_init(struct processes *processes)
{
	*processes = (struct processes){};
	TAILQ_INIT(&processes->living);
	TAILQ_INIT(&processes->ended);
	TAILQ_INIT(&processes->uninspected);
}

static struct process_list *list_of(struct processes *processes, const struct process *process)
{
	return process->ended_ns > 0 ? &processes->ended : &processes->living;
}

static bool is_bystander(const struct process *process)
{
	return process->n_samples == 0 && process->n_pins == 0;
}

/* Every change to a process stands between these two, which keep the lists and the sum right. */
static void check_out(struct processes *processes, struct process *process)
{
	if (!is_bystander(process))
		return;
	TAILQ_REMOVE(list_of(processes, process), process, link);
	processes->bystander_bytes -= process->bytes;
}

static void check_in(struct processes *processes, struct process *process)
{
	if (process->n_samples > 0)
		return;
	if (process->queued)
		TAILQ_REMOVE(&processes->uninspected, process, inspection_link);
	process->queued = false;
	if (!is_bystander(process))
		return;
	if (!process->current) {
		process_free(process);
		return;
	}
	TAILQ_INSERT_TAIL(list_of(processes, process), process, link);
	processes->bystander_bytes += process->bytes;
}

static void retire(struct processes *processes, struct process *process)
{
	check_out(processes, process);
	id_map_remove(&processes->by_pid, process->pid);
	process->current = false;
	check_in(processes, process);
}

void processes_expire(struct processes *processes, uint64_t time_ns)
{
	for (;;) {
		struct process *process = TAILQ_FIRST(&processes->ended);
		const bool full = processes->bystander_bytes > PROCESSES_BYSTANDER_BYTES_MAX;

		if (!process && (full || time_ns == UINT64_MAX))
			process = TAILQ_FIRST(&processes->living);
		if (!process || (!full && process->ended_ns > time_ns))
			return;
		retire(processes, process);
	}
}

void processes_deinit(struct processes *processes)
{
	processes_expire(processes, UINT64_MAX);
	id_map_deinit(&processes->by_pid);
}

static struct process *find(const struct processes *processes, uint32_t pid)
{
	struct process *process = id_map_get(&processes->by_pid, pid);

	return process && process->epoch == processes->epoch ? process : NULL;
}

/* The PID's next run, checked out. */
static struct process *begin(struct processes *processes, uint32_t pid, uint64_t born_ns)
{
	struct process *previous = id_map_get(&processes->by_pid, pid);

	/* /proc was asked too late, and described this run in place of that one. */
	if (previous && previous->n_samples > 0 && born_ns > 0 && born_ns < previous->read_ns)
		process_forget_earlier(previous);
	if (previous) {
		previous->replaced_ns = born_ns;
		retire(processes, previous);
	}

	struct process *process = process_new(pid);

	if (!process || id_map_put(&processes->by_pid, pid, process) < 0) {
		process_free(process);
		return NULL;
	}
	process->born_ns = born_ns;
	process->epoch = processes->epoch;
	process->current = true;
	return process;
}

/* From now on its mmap records are kept. */
static void follow(struct processes *processes, uint32_t pid)
{
	struct process *process =
		pid == 0 || find(processes, pid) ? NULL : begin(processes, pid, 0);

	if (process)
		check_in(processes, process);
}

static void on_fork(struct processes *processes, const struct record *record)
{
	follow(processes, record->parent.pid);

	struct process *child = begin(processes, record->pid, record->time_ns);
	const struct process *parent = find(processes, record->parent.pid);

	if (!child)
		return;
	child->parent_pid = record->parent.pid;
	child->is_copy = true;
	if (parent)
		process_inherit(child, parent, record->parent.tid);
	check_in(processes, child);
}

static void on_exec(struct processes *processes, const struct record *record)
{
	const struct process *before = find(processes, record->pid);
	const uint32_t parent_pid = before ? before->parent_pid : 0;
	struct process *process = begin(processes, record->pid, record->time_ns);

	if (!process)
		return;
	process->parent_pid = parent_pid;
	process->complete = true;
	process_name_thread(process, process->pid, record->comm);
	check_in(processes, process);
}

static void change(struct process *process, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		if (process_map(process, &record->mmap, record->time_ns) < 0)
			process->complete = false;
		break;
	case PERF_RECORD_COMM:
		process_name_thread(process, record->tid, record->comm);
		break;
	case PERF_RECORD_FORK:
		process_name_thread(process, record->tid,
		                    process_thread_name(process, record->parent.tid));
		break;
	case PERF_RECORD_EXIT:
		if (record->tid == record->pid)
			process->ended_ns = record->time_ns;
		else if (process->n_samples == 0)
			process_name_thread(process, record->tid, NULL);
		break;
	default:
		break;
	}
}

void processes_update(struct processes *processes, const struct record *record)
{
	struct process *process = find(processes, record->pid);

	/* PID 0 stands for every task outside pmud's PID namespace. */
	if (record->pid == 0)
		return;
	if (record->type == PERF_RECORD_FORK && record->pid != record->parent.pid) {
		on_fork(processes, record);
	} else if (record->type == PERF_RECORD_COMM &&
	           (record->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		on_exec(processes, record);
	} else if (process) {
		check_out(processes, process);
		change(process, record);
		check_in(processes, process);
	}
	if (processes->bystander_bytes > PROCESSES_BYSTANDER_BYTES_MAX)
		processes_expire(processes, 0);
}

struct process *processes_claim(struct processes *processes, const struct record *sample)
{
	struct process *process = find(processes, sample->pid);

	if (process)
		check_out(processes, process);
	else
		process = begin(processes, sample->pid, 0);
	if (!process)
		return NULL;

	process->n_samples++;
	process->sampled_ns = sample->time_ns;
	process->tid = sample->tid;
	process->uninspected |= process->cgroup_id != sample->sample.cgroup_id ||
	                        sample->time_ns > process->inspected_ns + INSPECTION_INTERVAL_NS;
	process->cgroup_id = sample->sample.cgroup_id;
	if (!process->queued && (!process->complete || process->uninspected)) {
		TAILQ_INSERT_TAIL(&processes->uninspected, process, inspection_link);
		process->queued = true;
	}
	return process;
}

void processes_release(struct processes *processes, struct process *process)
{
	process->n_samples--;
	check_in(processes, process);
}

void processes_pin(struct processes *processes, struct process *process)
{
	check_out(processes, process);
	process->n_pins++;
}

void processes_unpin(struct processes *processes, struct process *process)
{
	process->n_pins--;
	check_in(processes, process);
}

struct process *processes_next_uninspected(struct processes *processes)
{
	struct process *process = TAILQ_FIRST(&processes->uninspected);

	if (process) {
		TAILQ_REMOVE(&processes->uninspected, process, inspection_link);
		process->queued = false;
	}
	return process;
}

bool processes_read_name(uint32_t pid, uint32_t tid, char ret[static PROCESS_NAME_SIZE])
{
	_cleanup_free_ char *name = NULL;
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/comm", pid, tid);
	if (file_read_attribute(AT_FDCWD, path, &name) < 0)
		return false;
	snprintf(ret, PROCESS_NAME_SIZE, "%s", name);
	return true;
}

/* A fork that has already gone had its parent's mappings, unless the parent has called exec since.
 */
static uint32_t twin_of(const struct processes *processes, const struct process *process)
{
	const struct process *parent = id_map_get(&processes->by_pid, process->parent_pid);

	return process->is_copy && (!parent || parent->born_ns <= process->born_ns)
	               ? process->parent_pid
	               : 0;
}

static void doubt_twin(const struct processes *processes, struct process *process)
{
	const struct process *parent = find(processes, process->parent_pid);

	for (size_t i = 0; parent && i < parent->n_regions; i++) {
		const struct region *region = parent->regions[i];

		if (!region->from_proc && region->time_ns > process->born_ns)
			process_doubt_earlier(process, region->start, region->length);
	}
}

void processes_list_tasks(const struct processes *processes, const struct process *process,
                          bool inherited, uint32_t ret[static READER_TASKS_MAX])
{
	ret[0] = process_is_running(process) ? process->pid : 0;
	ret[1] = process->current && process->tid != process->pid ? process->tid : 0;
	ret[2] = inherited ? twin_of(processes, process) : 0;
}

uint32_t processes_living_ancestor(const struct processes *processes, const struct process *process)
{
	for (size_t i = 0; i < ANCESTORS_MAX; i++) {
		const struct process *parent = id_map_get(&processes->by_pid, process->parent_pid);

		if (!parent || process_is_running(parent))
			break;
		process = parent;
	}
	return process->parent_pid;
}

void processes_take_maps(const struct processes *processes, struct process *process, uint32_t task,
                         char *lines, uint64_t time_ns)
{
	const bool is_twin = task == process->parent_pid;

	/* The task may have become another program between the question and the reading. */
	if (is_twin ? twin_of(processes, process) == 0
	            : !process->current && process->replaced_ns < time_ns)
		return;
	process_map_earlier(process, lines, time_ns);
	if (is_twin)
		doubt_twin(processes, process);
	if (is_twin && process->name[0] == '\0')
		processes_read_name(task, task, process->name);
}

struct process *processes_meet(struct processes *processes, uint32_t pid)
{
	/* Past that, it would only push out those that were met before it. */
	if (processes->bystander_bytes > PROCESSES_BYSTANDER_BYTES_MAX / 2)
		return NULL;
	follow(processes, pid);

	struct process *process = find(processes, pid);

	return process && !process->complete && process->n_samples == 0 ? process : NULL;
}
