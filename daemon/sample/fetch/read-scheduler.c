#include "daemon/sample/fetch/read-scheduler.h"

/* After this long, a job no longer counts against LARGE_FILES_MAX. */
#define LARGE_JOB_SLOW_NS (5 * NS_PER_S)

enum {
	/* Counts only the jobs that have run for less than READ_JOB_SLOW_NS. */
	RUNNING_MAX = 2,
	CGROUP_READERS_MAX = 4,
	RESOURCE_READERS_MAX = 2,
	LARGE_FILES_MAX = 2
};

bool read_scheduler_allows_large(const struct reader_pool *pool, uint64_t cgroup_id,
                                 uint64_t now_ns)
{
	size_t count = 0;

	FOR_EACH_READER(reader, pool) {
		if (!reader->job || !reader->job->is_large || reader->job->is_deferred ||
		    now_ns > reader->since_ns + LARGE_JOB_SLOW_NS)
			continue;
		if (reader->cgroup.id == cgroup_id)
			return false;
		count++;
	}
	return count < LARGE_FILES_MAX;
}

static bool is_resource_busy(const uint64_t *busy, size_t n_busy, uint64_t resource)
{
	size_t count = 0;

	for (size_t i = 0; resource != 0 && i < n_busy; i++)
		count += busy[i] == resource;
	return count >= RESOURCE_READERS_MAX;
}

static struct read_job *pick_from(const struct reader_pool *pool, const struct cgroup_queue *queue,
                                  uint64_t now_ns)
{
	/* The occupied readers: all, the subtree's, and the cgroup's own with their resources. */
	size_t n_all = 0;
	size_t n_subtree = 0;
	size_t n_own = 0;
	uint64_t resources[CGROUP_READERS_MAX] = {};

	FOR_EACH_READER(reader, pool) {
		if (!reader_process_is_occupied(reader))
			continue;
		n_all++;
		n_subtree += reader->cgroup.subtree == queue->cgroup.subtree;
		if (reader->cgroup.id == queue->cgroup.id && n_own < CGROUP_READERS_MAX)
			resources[n_own++] = reader->resource;
	}

	/*
	 * A quarter of the readers is kept for other subtrees, and three quarters for cgroups that
	 * occupy no reader yet.
	 */
	if (n_own >= CGROUP_READERS_MAX || n_subtree > pool->limit * 3 / 4 ||
	    (n_own > 0 && n_all > pool->limit / 4))
		return NULL;

	const bool allows_large = read_scheduler_allows_large(pool, queue->cgroup.id, now_ns);
	struct read_job *job = NULL;

	TAILQ_FOREACH(job, &queue->jobs, link)
		if (!is_resource_busy(resources, n_own, job->resource) &&
		    (allows_large || !job->is_large))
			break;
	return job;
}

struct read_job *read_scheduler_pick(const struct reader_pool *pool, uint64_t now_ns)
{
	const struct cgroup_queue *queue = NULL;
	uint64_t running_id = 0;
	size_t n_running = 0;

	FOR_EACH_READER(reader, pool) {
		if (reader->state == READER_BUSY && now_ns < reader->since_ns + READ_JOB_SLOW_NS) {
			running_id = reader->cgroup.id;
			n_running++;
		}
	}
	if (n_running >= RUNNING_MAX)
		return NULL;
	TAILQ_FOREACH(queue, &pool->queue.cgroups, link) {
		/*
		 * A cgroup's second job waits until its first is slow, so that a quiet host needs
		 * only one reader.
		 */
		if (n_running > 0 && queue->cgroup.id == running_id)
			continue;

		struct read_job *job = pick_from(pool, queue, now_ns);

		if (job)
			return job;
	}
	return NULL;
}
