/*
 * The host's processes, kept up to date from sideband records, which must come in time order.
 *
 * A process is in use while a stored sample points to it or a job has pinned it. Unused processes
 * are tracked too, within a fixed amount of memory, because one may move into a sampled cgroup and
 * exit before /proc can be read. Forgetting a process that is still running costs only a read of
 * /proc.
 */
#pragma once

#include "daemon/sample/store/process.h"

enum {
	PROCESSES_UNUSED_BYTES_MAX = 4 * 1024 * 1024
};

TAILQ_HEAD(process_list, process);

struct processes {
	/* The latest program of each PID. */
	struct id_map by_pid;
	/* The unused processes, with the least recently changed first. */
	struct process_list living;
	struct process_list ended;
	size_t unused_bytes;
	/* Sampled processes that the symbol fetcher needs to look at. */
	struct process_list fetch_queue;
	/*
	 * Incremented when records have been lost. Processes of an earlier epoch may be out of
	 * date.
	 */
	uint32_t epoch;
};

void processes_init(struct processes *processes);
/* No sample may be left. */
void processes_deinit(struct processes *processes);

/* Applies mmap, comm, fork and exit records, and ignores the others. */
void processes_update(struct processes *processes, const struct record *record);

/* Finds or adds the process that a sample is from, and counts the sample. NULL without memory. */
struct process *processes_ref_sample(struct processes *processes, const struct record *sample);
void processes_unref_sample(struct processes *processes, struct process *process);

/* Keeps the process in use for as long as a job needs it. */
void processes_pin(struct processes *processes, struct process *process);
void processes_unpin(struct processes *processes, struct process *process);

/*
 * Tracks a process that started before sampling did. Returns it if its mappings should be read now.
 */
struct process *processes_add_existing(struct processes *processes, uint32_t pid);

/* Forgets the unused processes that had ended by then. With UINT64_MAX, the living ones too. */
void processes_expire(struct processes *processes, uint64_t time_ns);

/* Takes the first process off the fetch queue. NULL if that is empty. */
struct process *processes_next_to_fetch(struct processes *processes);

/*
 * The tasks whose /proc entries may show the process's mappings, with 0 for none. If inherited is
 * set, the mappings in question date from its fork, and its parent is included.
 */
void processes_list_tasks(const struct processes *processes, const struct process *process,
                          bool inherited, uint32_t ret[static READER_TASKS_MAX]);

/* The PID of its nearest ancestor that is not known to have ended, or 0. */
uint32_t processes_living_ancestor(const struct processes *processes,
                                   const struct process *process);

/*
 * Sets a pinned process's older mappings from lines, the text of /proc/TASK/maps at time_ns. task
 * is one of those from processes_list_tasks().
 */
void processes_set_proc_maps(const struct processes *processes, struct process *process,
                             uint32_t task, char *lines, uint64_t time_ns);

/*
 * Reads the comm of a live thread. Unlike its maps, the comm can be read without waiting for the
 * thread's mmap lock.
 */
bool processes_read_name(uint32_t pid, uint32_t tid, char ret[static PROCESS_NAME_SIZE]);
