/*
 * The jobs that wait for a reader. Each cgroup has a queue, and the queues are served round-robin.
 */
#pragma once

#include "daemon/sample/fetch/read-job.h"

struct cgroup_queue {
	TAILQ_ENTRY(cgroup_queue) link;
	struct cgroup_key cgroup;
	/* Never empty. */
	struct read_job_list jobs;
	size_t count;
};

struct read_queue {
	/* The cgroup that is next to be served comes first. */
	TAILQ_HEAD(, cgroup_queue) cgroups;
	struct id_map by_cgroup;
	size_t count;
};

void read_queue_init(struct read_queue *queue);
/* It must be empty. */
void read_queue_deinit(struct read_queue *queue);

/* -ENOBUFS if the job's cgroup has too many jobs waiting. */
int read_queue_add(struct read_queue *queue, struct read_job *job);

/* Also moves the job's cgroup to the back. A cgroup_queue is freed with its last job. */
void read_queue_remove(struct read_queue *queue, struct read_job *job);
