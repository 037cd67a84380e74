/* One request to a reader process, with the callbacks that take its result. */
#pragma once

#include "daemon/sample/protocol/messages.h"
#include "daemon/sample/store/cgroup-accounts.h"

#include <sys/queue.h>

struct read_job;

struct read_result {
	/* Only its code is set if the reader did not answer. */
	struct reader_message message;
	/* NUL-terminated. Whoever takes over the bytes or a descriptor sets it to NULL or -1. */
	char *bytes;
	int fds[READER_FDS];
};

#define READ_RESULT_EMPTY ((struct read_result){ .fds = { -1, -1 } })

struct read_job_ops {
	/* Optional. Called just before the request is sent, which it may still change. */
	void (*start)(struct read_job *job);
	/* For READER_DSO, once the file has been found. Returns whether to make its extract. */
	bool (*found)(struct read_job *job, const struct found_dso *found);
	/* Called once for each submission. It may free the job. */
	void (*finish)(struct read_job *job, struct read_result *result);
};

/* The first member of the submitter's own struct. */
struct read_job {
	const struct read_job_ops *ops;
	struct cgroup_key cgroup;
	/*
	 * Identifies, within the cgroup, the process or file system that the job may hang on. 0 if
	 * there is none.
	 */
	uint64_t resource;
	struct reader_request request;
	/* These must stay valid until the request is sent. Either may be NULL. */
	const char *path;
	int *fds;

	/* For the pool: see reader_pool_admit(). */
	TAILQ_ENTRY(read_job) link;
	bool is_large;
	bool is_deferred;
	bool is_file_closed;
};

TAILQ_HEAD(read_job_list, read_job);
