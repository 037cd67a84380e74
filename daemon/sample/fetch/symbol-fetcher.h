/*
 * Fetches the information on sampled processes that reports need and that sideband records lack:
 * the mappings that are older than the records, and the symbols of mapped files and of perf maps.
 * It does so soon after a process's first sample, while the process and its files still exist. It
 * only submits jobs to readers and stores their results, so it never blocks, and keeps no DSO open.
 *
 * A worker takes over a copy of the fetcher, and repeats what was pending at the fork for the
 * processes of its own report: see query/worker-fetch.h.
 */
#pragma once

#include "daemon/sample/collect/cgroup-filter.h"
#include "daemon/sample/fetch/perf-map-watcher.h"
#include "daemon/sample/fetch/reader-pool.h"
#include "daemon/sample/store/processes.h"

struct symbol_fetcher {
	struct processes *processes;
	struct cgroup_filter *filter;
	struct reader_pool readers;
	struct symbol_cache cache;
	struct dso_table dsos;
	struct perf_map_watcher perf_maps;
	/*
	 * Jobs that look for a file by its path and have not started. Other mappings can join them.
	 */
	struct id_map open_searches;
	/* How many of the pending jobs are from symbol_fetcher_prefetch_maps(). */
	size_t n_prefetches;
	/* CLOCK_MONOTONIC: in a worker, when it took over from the daemon. In the daemon, 0. */
	uint64_t worker_ns;
};

/* A job that reads /proc/PID/maps. Its finish() must unpin the process and free the job. */
struct maps_job {
	struct read_job job;
	struct symbol_fetcher *fetcher;
	struct process *process;
};

int symbol_fetcher_init(struct symbol_fetcher *fetcher, struct event_base *base,
                        struct processes *processes, struct cgroup_filter *filter);

/* Ends the jobs, which pin processes. Call this, then free the processes, and then the fetcher. */
void symbol_fetcher_stop(struct symbol_fetcher *fetcher);
void symbol_fetcher_deinit(struct symbol_fetcher *fetcher);

/*
 * descriptors is the limit for readers and perf maps together. With 0, every job and reader ends.
 */
void symbol_fetcher_configure(struct symbol_fetcher *fetcher, size_t bytes_max, size_t descriptors);

/* Submits jobs for whatever the process lacks. */
void symbol_fetcher_fetch(struct symbol_fetcher *fetcher, struct process *process);

/* The same for the processes in the fetch queue, until it is empty or the deadline has passed. */
void symbol_fetcher_run(struct symbol_fetcher *fetcher, uint64_t deadline_ns);

/* Reads the mappings of a process that started before sampling did, and has no samples yet. */
void symbol_fetcher_prefetch_maps(struct symbol_fetcher *fetcher, uint32_t pid, uint64_t cgroup_id);

/* Submits a struct maps_job and pins the process. For inherited, see processes_list_tasks(). */
int symbol_fetcher_submit_maps_job(struct symbol_fetcher *fetcher, struct process *process,
                                   bool inherited, const struct read_job_ops *ops);

/* The cgroup that the process's jobs and cache entries are charged to. */
struct cgroup_key symbol_fetcher_key_of(const struct symbol_fetcher *fetcher,
                                        const struct process *process);

/* Moves a finished job's bytes into the symbol cache. Returns 0, or why there is no entry. */
int symbol_fetcher_cache_result(struct symbol_fetcher *fetcher, const struct read_job *job,
                                struct read_result *result, struct symbol_entry **ret);

/* One file may take half of the cache. */
static inline size_t symbol_fetcher_size_max(const struct symbol_fetcher *fetcher)
{
	return fetcher->cache.bytes_max / 2;
}

/*
 * Whether a job with that time of submission is this process's own. False for 0, which means no
 * job, and in a worker for a job that the daemon submitted before the fork.
 */
static inline bool symbol_fetcher_owns_job(const struct symbol_fetcher *fetcher,
                                           uint64_t submitted_ns)
{
	return submitted_ns > fetcher->worker_ns;
}
