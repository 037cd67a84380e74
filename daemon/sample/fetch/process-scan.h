/*
 * Reads the mappings of the processes that were in the sampled cgroups before sampling began, a few
 * at a time. No sideband record describes them, and one that has been idle may wake up and exit
 * before its first sample has been collected.
 */
#pragma once

#include "daemon/sample/fetch/symbol-fetcher.h"

struct process_scan {
	/* The IDs of the cgroups that are still to be scanned. */
	uint64_t *pending;
	size_t n_pending;
	/*
	 * The cgroup that is being scanned, the text of its cgroup.procs, and what is left of that.
	 */
	uint64_t cgroup_id;
	char *pids;
	char *next_pid;
};

void process_scan_deinit(struct process_scan *scan);

/* Makes all the filter's cgroups pending. */
void process_scan_restart(struct process_scan *scan, const struct cgroup_filter *filter);

/* Continues until the deadline, or until enough jobs are pending. */
void process_scan_run(struct process_scan *scan, struct symbol_fetcher *fetcher,
                      uint64_t deadline_ns);

static inline bool process_scan_is_pending(const struct process_scan *scan)
{
	return scan->next_pid || scan->n_pending > 0;
}
