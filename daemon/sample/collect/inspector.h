/*
 * Finds out what the kernel's records do not say about sampled processes: the mappings that are
 * older than the records, and the symbols of their files and perf maps. It only makes jobs for the
 * readers and books the results, so it never waits, and keeps no binary open.
 *
 * What is pending when a worker is forked, the worker does again for the processes of its own
 * report. So a report is up to date, and waits for no file of a cgroup that it is not about.
 */
#pragma once

#include "daemon/sample/collect/jit-maps.h"
#include "daemon/sample/collect/readers.h"
#include "daemon/sample/store/processes.h"

struct cgroup_filter;

struct inspector {
	struct processes *processes;
	struct cgroup_filter *filter;
	struct readers *readers;
	struct symbol_cache cache;
	struct binaries binaries;
	struct jit_maps jit_maps;
	/* Searches by path that have not started, and that mappings of the same file can join. */
	struct id_map open_searches;
	/* How many of the jobs are for inspector_meet(). */
	size_t n_meetings;
	/* Of the descriptors, for readers and perf maps together. */
	size_t descriptors;
	/* CLOCK_MONOTONIC: in a worker, when it took over from the daemon. Otherwise 0. */
	uint64_t worker_ns;
};

int inspector_init(struct inspector *inspector, struct event_base *base,
                   struct processes *processes, struct cgroup_filter *filter);

/* Ends the jobs, which hold processes. Then those can be freed, and the inspector last. */
void inspector_stop(struct inspector *inspector);
void inspector_deinit(struct inspector *inspector);

/* With no descriptors, it ends every job and reader. */
void inspector_configure(struct inspector *inspector, size_t bytes_max, size_t descriptors);

/* Makes jobs for what the sampled processes lack, until it is done or the deadline has passed. */
void inspector_run(struct inspector *inspector, uint64_t deadline_ns);

/* Reads the mappings of a process that is older than the records, while it is there to be asked. */
void inspector_meet(struct inspector *inspector, uint32_t pid, uint64_t cgroup_id);
bool inspector_can_meet(const struct inspector *inspector);

/*
 * For a worker: reads all that the processes, which are the map's values, still lack, for up to
 * 15 s. with_data also looks for memory that has moved: see moved-memory.h.
 */
int inspector_complete(struct inspector *inspector, const struct id_map *processes, bool with_data);

/* For the inspector's parts. */

struct cgroup_key inspector_cgroup_of(const struct inspector *inspector,
                                      const struct process *process);

/* Takes the bytes of a job that has succeeded into the cache. Returns 0 or why there is no entry.
 */
int inspector_keep(struct inspector *inspector, const struct read_job *job,
                   struct read_result *result, struct symbol_entry **ret);

/* One file may take half of the cache. */
static inline size_t inspector_size_max(const struct inspector *inspector)
{
	return inspector->cache.bytes_max / 2;
}

/* Whether a job that was made at that time (0 for none) is this process's, and not the daemon's. */
static inline bool inspector_owns_job(const struct inspector *inspector, uint64_t made_ns)
{
	return made_ns > inspector->worker_ns;
}
