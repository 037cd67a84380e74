#include "daemon/sample/store/processes.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

#include <inttypes.h>

/* The fetcher looks at a sampled process this often, to mark its cache entries as used. */
#define FETCH_INTERVAL_NS (10 * NS_PER_S)

enum {
	ANCESTORS_MAX = 16
};

void processes_init(struct processes *processes)
{
	*processes = (struct processes){};
	TAILQ_INIT(&processes->living);
	TAILQ_INIT(&processes->ended);
	TAILQ_INIT(&processes->fetch_queue);
}

static struct process_list *list_of(struct processes *processes, const struct process *process)
{
	return process->ended_ns > 0 ? &processes->ended : &processes->living;
}

static bool is_unused(const struct process *process)
{
	return process->n_samples == 0 && process->n_pins == 0;
}

/*
 * Every change to a process is made between begin_change() and end_change(), which keep the lists
 * and unused_bytes right. end_change() may free the process.
 */
static void begin_change(struct processes *processes, struct process *process)
{
	if (!is_unused(process))
		return;
	TAILQ_REMOVE(list_of(processes, process), process, link);
	processes->unused_bytes -= process->bytes;
}

static void end_change(struct processes *processes, struct process *process)
{
	if (process->n_samples > 0)
		return;
	if (process->queued)
		TAILQ_REMOVE(&processes->fetch_queue, process, fetch_link);
	process->queued = false;
	if (!is_unused(process))
		return;
	if (!process->current) {
		process_free(process);
		return;
	}
	TAILQ_INSERT_TAIL(list_of(processes, process), process, link);
	processes->unused_bytes += process->bytes;
}

/* The process is no longer the current one of its PID, and is freed once it is unused. */
static void retire(struct processes *processes, struct process *process)
{
	begin_change(processes, process);
	id_map_remove(&processes->by_pid, process->pid);
	process->current = false;
	end_change(processes, process);
}

void processes_expire(struct processes *processes, uint64_t time_ns)
{
	for (;;) {
		struct process *process = TAILQ_FIRST(&processes->ended);
		const bool full = processes->unused_bytes > PROCESSES_UNUSED_BYTES_MAX;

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

static struct process *find_current(const struct processes *processes, uint32_t pid)
{
	struct process *process = id_map_get(&processes->by_pid, pid);

	return process && process->epoch == processes->epoch ? process : NULL;
}

/* Adds the PID's next program. The caller must call end_change() on it. */
static struct process *start_process(struct processes *processes, uint32_t pid, uint64_t started_ns)
{
	struct process *previous = id_map_get(&processes->by_pid, pid);

	/* /proc was read too late, and showed the new program's mappings. */
	if (previous && previous->n_samples > 0 && started_ns > 0 && started_ns < previous->read_ns)
		process_drop_proc_maps(previous);
	if (previous) {
		previous->replaced_ns = started_ns;
		retire(processes, previous);
	}

	struct process *process = process_new(pid);

	if (!process || id_map_put(&processes->by_pid, pid, process) < 0) {
		process_free(process);
		return NULL;
	}
	process->started_ns = started_ns;
	process->epoch = processes->epoch;
	process->current = true;
	return process;
}

/* Makes sure that the process's mmap records are applied from now on. */
static void ensure_tracked(struct processes *processes, uint32_t pid)
{
	if (pid == 0 || find_current(processes, pid))
		return;

	struct process *process = start_process(processes, pid, 0);

	if (process)
		end_change(processes, process);
}

static void on_fork(struct processes *processes, const struct record *record)
{
	ensure_tracked(processes, record->parent.pid);

	struct process *child = start_process(processes, record->pid, record->time_ns);
	const struct process *parent = find_current(processes, record->parent.pid);

	if (!child)
		return;
	child->parent_pid = record->parent.pid;
	child->is_fork = true;
	if (parent)
		process_inherit(child, parent, record->parent.tid);
	end_change(processes, child);
}

static void on_exec(struct processes *processes, const struct record *record)
{
	const struct process *before = find_current(processes, record->pid);
	const uint32_t parent_pid = before ? before->parent_pid : 0;
	struct process *process = start_process(processes, record->pid, record->time_ns);

	if (!process)
		return;
	process->parent_pid = parent_pid;
	process->complete = true;
	process_name_thread(process, process->pid, record->comm);
	end_change(processes, process);
}

static void apply_record(struct process *process, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		if (process_add_mmap(process, &record->mmap, record->time_ns) < 0)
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
			process->leader_exited = true;
		else if (process->n_samples == 0)
			process_name_thread(process, record->tid, NULL);
		if (process->leader_exited)
			process->ended_ns = record->time_ns;
		break;
	default:
		break;
	}
}

void processes_update(struct processes *processes, const struct record *record)
{
	struct process *process = find_current(processes, record->pid);

	/* PID 0 stands for every task outside pmud's PID namespace. */
	if (record->pid == 0)
		return;
	if (record->type == PERF_RECORD_FORK && record->pid != record->parent.pid) {
		on_fork(processes, record);
	} else if (record->type == PERF_RECORD_COMM &&
	           (record->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		on_exec(processes, record);
	} else if (process) {
		begin_change(processes, process);
		apply_record(process, record);
		end_change(processes, process);
	}
	if (processes->unused_bytes > PROCESSES_UNUSED_BYTES_MAX)
		processes_expire(processes, 0);
}

struct process *processes_ref_sample(struct processes *processes, const struct record *sample)
{
	struct process *process = find_current(processes, sample->pid);

	if (process)
		begin_change(processes, process);
	else
		process = start_process(processes, sample->pid, 0);
	if (!process)
		return NULL;

	process->n_samples++;
	process->sampled_ns = sample->time_ns;
	process->tid = sample->tid;
	if (process->ended_ns > 0 && sample->time_ns > process->ended_ns &&
	    sample->tid != sample->pid && record_cpumode(sample) == CPUMODE_USER) {
		process->ended_ns = 0;
		process->needs_fetch = true;
	}
	if (process->cgroup_id != sample->sample.cgroup_id ||
	    sample->time_ns > process->fetched_ns + FETCH_INTERVAL_NS)
		process->needs_fetch = true;
	process->cgroup_id = sample->sample.cgroup_id;
	if (!process->queued && (!process->complete || process->needs_fetch)) {
		TAILQ_INSERT_TAIL(&processes->fetch_queue, process, fetch_link);
		process->queued = true;
	}
	return process;
}

void processes_unref_sample(struct processes *processes, struct process *process)
{
	process->n_samples--;
	end_change(processes, process);
}

void processes_pin(struct processes *processes, struct process *process)
{
	begin_change(processes, process);
	process->n_pins++;
}

void processes_unpin(struct processes *processes, struct process *process)
{
	process->n_pins--;
	end_change(processes, process);
}

struct process *processes_next_to_fetch(struct processes *processes)
{
	struct process *process = TAILQ_FIRST(&processes->fetch_queue);

	if (process) {
		TAILQ_REMOVE(&processes->fetch_queue, process, fetch_link);
		process->queued = false;
	}
	return process;
}

bool processes_read_name(uint32_t pid, uint32_t tid, char ret[static PROCESS_NAME_SIZE])
{
	_cleanup_free_ char *name = NULL;

	if (file_read_attributef(&name, "/proc/%" PRIu32 "/task/%" PRIu32 "/comm", pid, tid) < 0)
		return false;
	snprintf(ret, PROCESS_NAME_SIZE, "%s", name);
	return true;
}

/*
 * A child that has not called exec has the mappings of its parent, unless the parent has called
 * exec since. Returns the parent's PID, or 0.
 */
static uint32_t parent_with_same_maps(const struct processes *processes,
                                      const struct process *process)
{
	const struct process *parent = id_map_get(&processes->by_pid, process->parent_pid);

	if (!process->is_fork || (parent && parent->started_ns > process->started_ns))
		return 0;
	return process->parent_pid;
}

/* What the parent has mapped since the fork was never in the child. */
static void drop_parents_later_maps(const struct processes *processes, struct process *process)
{
	const struct process *parent = find_current(processes, process->parent_pid);

	for (size_t i = 0; parent && i < parent->n_vmas; i++) {
		const struct vma *vma = parent->vmas[i];

		if (!vma->from_proc && vma->time_ns > process->started_ns)
			process_drop_proc_range(process, vma->start, vma->length);
	}
}

void processes_list_tasks(const struct processes *processes, const struct process *process,
                          bool inherited, uint32_t ret[static READER_TASKS_MAX])
{
	ret[0] = process_is_running(process) ? process->pid : 0;
	ret[1] = process->current && process->tid != process->pid ? process->tid : 0;
	ret[2] = inherited ? parent_with_same_maps(processes, process) : 0;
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

void processes_set_proc_maps(const struct processes *processes, struct process *process,
                             uint32_t task, char *lines, uint64_t time_ns)
{
	const bool is_parent = task == process->parent_pid;

	/* The task may have called exec between the request and the read. */
	if (is_parent && parent_with_same_maps(processes, process) == 0)
		return;
	if (!is_parent && !process->current && process->replaced_ns < time_ns)
		return;
	process_set_proc_maps(process, lines, time_ns);
	if (is_parent)
		drop_parents_later_maps(processes, process);
	if (is_parent && process->name[0] == '\0')
		processes_read_name(task, task, process->name);
}

struct process *processes_add_existing(struct processes *processes, uint32_t pid)
{
	/* Beyond this, a new process would only evict the processes that were added before it. */
	if (processes->unused_bytes > PROCESSES_UNUSED_BYTES_MAX / 2)
		return NULL;
	ensure_tracked(processes, pid);

	struct process *process = find_current(processes, pid);

	return process && !process->complete && process->n_samples == 0 ? process : NULL;
}
