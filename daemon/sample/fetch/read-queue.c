#include "daemon/sample/fetch/read-queue.h"

#include "lib/base/cleanup.h"

enum {
	CGROUP_JOBS_MAX = 8192,
	/* With this many jobs in all, a cgroup may have only CGROUP_JOBS_ASSURED. */
	JOBS_MAX = 32768,
	CGROUP_JOBS_ASSURED = 256
};

void read_queue_init(struct read_queue *queue)
{
	*queue = (struct read_queue){};
	TAILQ_INIT(&queue->cgroups);
}

void read_queue_deinit(struct read_queue *queue)
{
	id_map_deinit(&queue->by_cgroup);
}

int read_queue_add(struct read_queue *queue, struct read_job *job)
{
	struct cgroup_queue *own = id_map_get(&queue->by_cgroup, job->cgroup.id);

	if (own && job->request.job != READER_CLOSE &&
	    own->count >= (queue->count < JOBS_MAX ? CGROUP_JOBS_MAX : CGROUP_JOBS_ASSURED))
		return -ENOBUFS;
	if (!own) {
		own = calloc(1, sizeof(*own));
		if (!own || id_map_put(&queue->by_cgroup, job->cgroup.id, own) < 0) {
			free(own);
			return -ENOMEM;
		}
		own->cgroup = job->cgroup;
		TAILQ_INIT(&own->jobs);
		TAILQ_INSERT_TAIL(&queue->cgroups, own, link);
	}

	/*
	 * The other kinds of job must not wait behind a backlog of DSOs. They release descriptors
	 * that keep file systems mounted, or have copies of stacks waiting for them.
	 */
	if (job->request.job != READER_DSO && job->request.job != READER_MAPS)
		TAILQ_INSERT_HEAD(&own->jobs, job, link);
	else
		TAILQ_INSERT_TAIL(&own->jobs, job, link);
	own->count++;
	queue->count++;
	return 0;
}

void read_queue_remove(struct read_queue *queue, struct read_job *job)
{
	struct cgroup_queue *own = id_map_get(&queue->by_cgroup, job->cgroup.id);

	TAILQ_REMOVE(&own->jobs, job, link);
	TAILQ_REMOVE(&queue->cgroups, own, link);
	queue->count--;
	if (--own->count > 0) {
		TAILQ_INSERT_TAIL(&queue->cgroups, own, link);
		return;
	}
	id_map_remove(&queue->by_cgroup, job->cgroup.id);
	free(own);
}
