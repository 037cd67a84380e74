#include "daemon/sample/fetch/process-scan.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"

enum {
	PREFETCHES_MAX = 64,
	PIDS_SIZE_MAX = 1024 * 1024
};

void process_scan_deinit(struct process_scan *scan)
{
	free(scan->pending);
	free(scan->pids);
}

void process_scan_restart(struct process_scan *scan, const struct cgroup_filter *filter)
{
	const struct sampled_cgroup *cgroup = NULL;

	free(TAKE(scan->pending));
	scan->n_pending = 0;
	TAILQ_FOREACH(cgroup, &filter->cgroups, link)
		if (ARRAY_APPEND(scan->pending, scan->n_pending))
			scan->pending[scan->n_pending - 1] = cgroup->key.id;
}

static void read_next_cgroup(struct process_scan *scan, const struct cgroup_filter *filter)
{
	const uint64_t id = scan->pending[--scan->n_pending];
	const struct sampled_cgroup *cgroup = cgroup_filter_find(filter, id);
	_cleanup_close_ int fd = cgroup ? cgroupfs_open(filter->hierarchy, cgroup->path, id) : -1;

	scan->cgroup_id = id;
	free(TAKE(scan->pids));
	if (fd >= 0 && file_read(fd, "cgroup.procs", PIDS_SIZE_MAX, &scan->pids, NULL) >= 0)
		scan->next_pid = scan->pids;
}

void process_scan_run(struct process_scan *scan, struct symbol_fetcher *fetcher,
                      uint64_t deadline_ns)
{
	while (process_scan_is_pending(scan) && fetcher->n_prefetches < PREFETCHES_MAX &&
	       clock_now_ns(CLOCK_MONOTONIC) < deadline_ns) {
		uint64_t pid = 0;

		if (!scan->next_pid)
			read_next_cgroup(scan, fetcher->filter);
		else if (text_to_u64(strsep(&scan->next_pid, "\n"), 10, &pid) >= 0)
			symbol_fetcher_prefetch_maps(fetcher, (uint32_t)pid, scan->cgroup_id);
	}
}
