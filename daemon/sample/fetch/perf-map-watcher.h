/*
 * Keeps track of the perf maps (/tmp/perf-PID.map) of sampled processes that run code from a JIT.
 *
 * A map grows for as long as its process runs, and disappears with its container. So the watcher
 * holds descriptors of the process's /tmp, and of the map once there is one, until the process
 * ends. Then the text goes into the symbol cache, and both descriptors are closed. They are O_PATH
 * descriptors, and only readers use or close them. A worker reads the map of a running process
 * afresh.
 */
#pragma once

#include "daemon/sample/fetch/read-job.h"
#include "daemon/sample/store/process.h"

/* The map of one process. It pins the process, and has at most one job at a time. */
struct perf_map_watch {
	struct read_job job;
	LIST_ENTRY(perf_map_watch) link;
	struct perf_map_watcher *watcher;
	struct process *process;
	int fds[READER_FDS];
	/* CLOCK_MONOTONIC: when its job was submitted, or 0 if it has none. */
	uint64_t job_ns;
	/* When to look for the map again, and how long to wait after that. */
	uint64_t due_ns;
	uint64_t wait_ns;
	/* When the last search ended. */
	uint64_t searched_ns;
};

struct perf_map_watcher {
	struct symbol_fetcher *fetcher;
	LIST_HEAD(, perf_map_watch) watches;
	/* The number of descriptors that the watches hold: for each subtree, and in all. */
	struct hashmap by_subtree;
	size_t descriptors;
	size_t descriptors_max;
};

void perf_map_watcher_init(struct perf_map_watcher *watcher, struct symbol_fetcher *fetcher);
void perf_map_watcher_deinit(struct perf_map_watcher *watcher);

/* Watches the process's map from now on. In a worker, it requests the text as it is now. */
void perf_map_watcher_add(struct perf_map_watcher *watcher, struct process *process);

/* Looks for the maps that are due, and requests the text of those whose processes have ended. */
void perf_map_watcher_run(struct perf_map_watcher *watcher);

/* How soon perf_map_watcher_run() should be called again. UINT64_MAX if there is no watch. */
uint64_t perf_map_watcher_delay_ns(const struct perf_map_watcher *watcher);

/* Removes every watch. No job may be pending. */
void perf_map_watcher_clear(struct perf_map_watcher *watcher);
