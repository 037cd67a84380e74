/*
 * The reader processes, and the jobs that wait for one. The pool starts readers as the scheduler
 * finds jobs for them, and stops those that are idle.
 *
 * A reader that does not answer in time is stopped. Its job fails with -ETIMEDOUT, and so do, for a
 * while, the cgroup's other jobs that need the same resource.
 */
#pragma once

#include "daemon/sample/fetch/read-queue.h"
#include "daemon/sample/fetch/reader-process.h"
#include "lib/base/loop.h"

enum {
	READERS_MAX = 64
};

/* A resource of one cgroup on which a job has timed out. */
struct hung_resource {
	uint64_t cgroup_id;
	uint64_t resource;
	uint64_t until_ns;
};

struct reader_pool {
	struct event_base *base;
	struct event *timer;
	struct read_queue queue;
	size_t limit;
	struct reader_process slots[READERS_MAX];
	/* The slots beyond this many have never been used. */
	size_t n_slots;
	/* A circular buffer, in which the oldest is overwritten. */
	struct hung_resource hung[READERS_MAX];
	size_t next_hung;
};

#define FOR_EACH_READER(reader, pool)                                \
	for (__typeof__ (&(pool)->slots[0])(reader) = (pool)->slots; \
	     (reader) < (pool)->slots + (pool)->n_slots; (reader)++)

int reader_pool_init(struct reader_pool *pool, struct event_base *base);

/* The jobs that are left finish with -ECANCELED. */
void reader_pool_deinit(struct reader_pool *pool);

/* Limits the number of readers. With 0, jobs are cancelled, and each reader ends once idle. */
void reader_pool_set_limit(struct reader_pool *pool, size_t limit);

/*
 * For a worker's pool: fails at once the jobs that need a resource on which one of the daemon's
 * readers is stuck and cannot be killed.
 */
void reader_pool_avoid_stuck(struct reader_pool *pool, const struct reader_pool *daemon);

/* Makes sure that a reader is ready for the next job. */
void reader_pool_start_one(struct reader_pool *pool);

/* Queues a job, and calls none of its callbacks. After a failure the job is still the caller's. */
int reader_pool_submit(struct reader_pool *pool, struct read_job *job);

/*
 * A job's found() calls this before it asks for an extract. It returns false if the reader has
 * closed the file already, because it matched the request's expected file_id, or if the file is
 * large and others are being read, which takes much memory. Then found() must return false, and the
 * job is run again later.
 */
bool reader_pool_admit(struct reader_pool *pool, struct read_job *job, uint64_t file_size);

/*
 * Passes the descriptors that are not -1 to a reader, which closes them, since the last close on a
 * mount can block.
 */
void reader_pool_close_fds(struct reader_pool *pool, struct cgroup_key cgroup,
                           int fds[static READER_FDS]);

/* The number of jobs that are waiting or running. */
size_t reader_pool_count_jobs(const struct reader_pool *pool);
