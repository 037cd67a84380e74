/*
 * The host's processes, kept current by the kernel's records, which must come in time order.
 *
 * A process lives while a stored sample points to it or it is pinned. The others are bystanders:
 * one may yet move into a sampled cgroup and exit before /proc can be asked, so they are followed
 * too, within a fixed amount of memory. Forgetting one that is alive only costs a look at /proc.
 */
#pragma once

#include "daemon/sample/store/process.h"

enum {
	PROCESSES_BYSTANDER_BYTES_MAX = 4 * 1024 * 1024
};

TAILQ_HEAD(process_list, process);

struct processes {
	/* The current run of each PID. */
	struct id_map by_pid;
	/* Bystanders, with those that have been quiet for longest first. */
	struct process_list living;
	struct process_list ended;
	size_t bystander_bytes;
	/* Sampled, with something left to look up. */
	struct process_list uninspected;
	/* Moves when records were missed. What was learnt under another may be wrong. */
	uint32_t epoch;
};

void processes_init(struct processes *processes);
/* No sample may be left. */
void processes_deinit(struct processes *processes);

/* Takes mmap, comm, fork and exit records, and ignores the others. */
void processes_update(struct processes *processes, const struct record *record);

/* The process that a sample is from, with a reference for it. NULL without memory. */
struct process *processes_claim(struct processes *processes, const struct record *sample);
void processes_release(struct processes *processes, struct process *process);

/* Keeps it for as long as a job needs it. */
void processes_pin(struct processes *processes, struct process *process);
void processes_unpin(struct processes *processes, struct process *process);

/* Follows one that is older than the records. Returns it if its mappings are worth reading now. */
struct process *processes_meet(struct processes *processes, uint32_t pid);

/* Forgets the bystanders that had ended by then. */
void processes_expire(struct processes *processes, uint64_t time_ns);

/* Takes the next of the sampled processes that have something left to look up, or NULL. */
struct process *processes_next_uninspected(struct processes *processes);

/* Tasks that may have its mappings, or 0. Those that it inherited, its parent may have too. */
void processes_list_tasks(const struct processes *processes, const struct process *process,
                          bool inherited, uint32_t ret[static READER_TASKS_MAX]);

/* The PID of its nearest ancestor that is not known to have ended, or 0. */
uint32_t processes_living_ancestor(const struct processes *processes,
                                   const struct process *process);

/* Gives a pinned process the lines that one of those tasks had in /proc at that time. */
void processes_take_maps(const struct processes *processes, struct process *process, uint32_t task,
                         char *lines, uint64_t time_ns);

/* The name in /proc of a live process or thread, or false. */
bool processes_read_name(uint32_t pid, uint32_t tid, char ret[static PROCESS_NAME_SIZE]);
