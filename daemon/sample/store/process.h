/*
 * One execution of one program, with its mappings and thread names. It begins with a fork or an
 * exec, and ends with an exec or an exit. So a PID has one of these for each program that it has
 * run, and a sample can never be resolved against the mappings of another.
 */
#pragma once

#include "daemon/sample/store/dso-table.h"
#include "lib/sample/record.h"

enum {
	PROCESS_NAME_SIZE = 16,
	PROCESS_VMAS_MAX = 8192,
	PROCESS_THREAD_NAMES_MAX = 1024
};

/* One mapping. Those that a process has inherited are shared with its parent. */
struct vma {
	uint32_t references;
	/* The memory that this struct takes. */
	uint32_t bytes;
	uint64_t start;
	uint64_t length;
	uint64_t offset;
	/* CLOCK_MONOTONIC: when it was made, or read from /proc. */
	uint64_t time_ns;
	uint64_t inode;
	uint32_t major;
	uint32_t minor;
	/* 0 where unknown. */
	uint32_t generation;
	bool executable;
	bool shared;
	/* Its code is named by a perf map: see dso_kind_of() and dso_may_be_jit(). */
	bool is_jit;
	bool may_be_jit;
	/* It was read from /proc, and so is taken to have existed at all earlier times too. */
	bool from_proc;

	/*
	 * is_requested means that a job is looking for its file. is_pending_in_daemon is set in a
	 * worker if one of the daemon's jobs was doing so at the fork.
	 */
	bool is_requested;
	bool is_pending_in_daemon;
	/* When the last such job was made (CLOCK_MONOTONIC), and for which process. */
	uint64_t requested_ns;
	uint64_t requested_cgroup_id;
	uint32_t requested_pid;
	/* Why it has no DSO, as a negative errno. */
	int failure;
	struct dso_version *dso;

	/*
	 * The same for the jobs that make unwind tables: whether one is pending, for which process
	 * and when one last failed, and the file that one has found.
	 */
	bool is_table_requested;
	uint32_t table_failed_pid;
	uint64_t table_failed_ns;
	struct dso_version *table_dso;
	char path[];
};

/* What is known of a process's /tmp/perf-PID.map. */
struct process_perf_map {
	struct perf_map_owner owner;
	struct perf_map_origin origin;
	/* The text, once it has been read, and which file it was. */
	struct symbol_entry *entry;
	uint64_t file_key;
	/* The process's ended_ns when the text was requested. */
	uint64_t ended_ns;
	/* Why it could not be read, as a negative errno, or 0. */
	int failure;
};

struct process {
	uint32_t pid;
	uint32_t parent_pid;
	/* The thread and the cgroup of its latest sample. */
	uint32_t tid;
	uint64_t cgroup_id;
	/* CLOCK_MONOTONIC, or 0 where it is unknown or has not happened. */
	uint64_t started_ns;
	uint64_t ended_ns;
	uint64_t sampled_ns;
	/* When the next program with its PID started. */
	uint64_t replaced_ns;
	/* When its older mappings were read from /proc. */
	uint64_t read_ns;
	/*
	 * All its mappings are known: from records since its exec, or with the older ones from
	 * /proc.
	 */
	bool complete;
	/* It is a fork that has not called exec. */
	bool is_fork;
	/*
	 * Its main thread has exited. Records do not tell whether others are left, so it counts as
	 * ended from each thread's exit until another thread is sampled in user mode.
	 */
	bool leader_exited;
	/* It has a mapping with is_jit or may_be_jit. */
	bool has_jit;
	/* The symbol fetcher needs to look at it again. */
	bool needs_fetch;

	char name[PROCESS_NAME_SIZE];
	/* By TID, for the threads that have a name of their own. */
	struct id_map thread_names;
	/* Oldest first. Where two overlap, the later one holds from its time on. */
	struct vma **vmas;
	size_t n_vmas;
	struct process_perf_map perf_map;
	/* The memory that it takes, as if it shared no mappings. */
	size_t bytes;

	/*
	 * For processes.c. current means that it is the latest program of its PID, and queued that
	 * it is in the fetch queue.
	 */
	TAILQ_ENTRY(process) link;
	TAILQ_ENTRY(process) fetch_link;
	size_t n_samples;
	size_t n_pins;
	uint32_t epoch;
	bool current;
	bool queued;

	/*
	 * For the symbol fetcher: sampled_ns when it last looked at the process, and when it made
	 * the pending job for /proc/PID/maps, or 0.
	 */
	uint64_t fetched_ns;
	uint64_t maps_job_ns;
	struct perf_map_watch *perf_map_watch;

	/* For the sample store: the chunk that is charged for its memory, and with how much. */
	struct store_chunk *charged_chunk;
	size_t charged_bytes;
};

struct process *process_new(uint32_t pid);
void process_free(struct process *process);

/* Copies the name of the parent's thread, and shares the parent's mappings. */
int process_inherit(struct process *process, const struct process *parent, uint32_t parent_tid);

int process_add_mmap(struct process *process, const struct record_mmap *map, uint64_t time_ns);

/*
 * Replaces the mappings from /proc with those in the text, which it overwrites. They go before the
 * mappings from records.
 */
int process_set_proc_maps(struct process *process, char *lines, uint64_t time_ns);
void process_drop_proc_maps(struct process *process);

/*
 * Drops the mappings from /proc that overlap the range. The range was mapped anew before /proc was
 * read, so they may not be what earlier samples ran in.
 */
void process_drop_proc_range(struct process *process, uint64_t start, uint64_t length);

/* If name is NULL, the thread has no name of its own, and goes by the process's. */
void process_name_thread(struct process *process, uint32_t tid, const char *name);

/* NULL if the thread is not known to have a name of its own. */
const char *process_thread_name(const struct process *process, uint32_t tid);

/* process may be NULL. */
static inline bool process_is_running(const struct process *process)
{
	return process && process->current && process->ended_ns == 0;
}

static inline bool vma_is_dso(const struct vma *vma)
{
	return vma->executable && vma->inode != 0 && !vma->is_jit;
}

/* 0 if the symbols of its file are cached, and otherwise why not. */
static inline int vma_failure(const struct vma *vma)
{
	return vma->dso ? dso_version_failure(vma->dso) : vma->failure;
}

void vma_unref(struct vma *vma);
