/* The jobs that wait for a reader: a queue for each cgroup, and the cgroups take turns. */
#pragma once

#include "daemon/sample/collect/readers.h"
#include "lib/base/id-map.h"

struct cgroup_queue {
	TAILQ_ENTRY(cgroup_queue) link;
	struct cgroup_key cgroup;
	/* Never empty. */
	TAILQ_HEAD(, read_job) jobs;
	size_t count;
};

struct read_queue {
	/* The one whose turn it is comes first. */
	TAILQ_HEAD(, cgroup_queue) cgroups;
	struct id_map by_cgroup;
	size_t count;
};

void read_queue_init(struct read_queue *queue);
/* It must be empty. */
void read_queue_deinit(struct read_queue *queue);

/* -ENOBUFS if the job's cgroup has too many. */
int read_queue_add(struct read_queue *queue, struct read_job *job);

/* The job's cgroup has had its turn. Its cgroup_queue goes with its last job. */
void read_queue_remove(struct read_queue *queue, struct read_job *job);
