/*
 * The daemon's readers (see reader.h), and the jobs that wait for one. Nothing here blocks.
 *
 * Cgroups take turns. Two jobs run at once, but one that is slow no longer counts, so a hung file
 * system or process holds up only a few readers, and only the jobs of its own cgroup that need it
 * too. A reader that does not answer in time is killed, and those jobs fail with -ETIMEDOUT.
 */
#pragma once

#include "daemon/sample/reader/protocol.h"
#include "daemon/sample/store/cgroup-key.h"

#include <stddef.h>
#include <sys/queue.h>

enum {
	READERS_MAX = 64
};

struct event_base;
struct readers;
struct read_job;

struct read_result {
	/* Only its code is set if the reader did not answer. */
	struct reader_message message;
	/* With a NUL after them. Whoever takes these or a descriptor sets it to NULL or -1. */
	char *bytes;
	int fds[READER_FDS];
};

struct read_job_ops {
	/* Optional. It is about to be sent, and its request may still be changed. */
	void (*start)(struct read_job *job);
	/* For READER_BINARY. Returns whether the extract is to be made. */
	bool (*found)(struct read_job *job, const struct found_binary *found);
	/* Called once, and frees the job. */
	void (*finish)(struct read_job *job, struct read_result *result);
};

/* The first member of a job's own struct. */
struct read_job {
	const struct read_job_ops *ops;
	struct cgroup_key cgroup;
	/* Names what it may hang on, within its cgroup. 0 for nothing that other jobs share. */
	uint64_t resource;
	struct reader_request request;
	/* These are borrowed until it is sent. fds may be NULL. */
	const char *path;
	const int *fds;

	/* The readers'. */
	TAILQ_ENTRY(read_job) link;
	bool is_large;
	bool is_put_off;
	bool has_let_go;
};

int readers_new(struct event_base *base, struct readers **ret);

/* Jobs finish with -ECANCELED. */
void readers_free(struct readers *readers);

/* At most so many readers. With 0, jobs are cancelled, and the last reader ends once idle. */
void readers_set_limit(struct readers *readers, size_t limit);

/* For a worker's readers: jobs fail at once where one of the daemon's is stuck and cannot be
 * killed. */
void readers_avoid_stuck(struct readers *readers, const struct readers *daemon);

/* Has one ready for the next job. */
void readers_start_one(struct readers *readers);

/* It calls none of the job's functions. After a failure the job is still the caller's. */
int readers_submit(struct readers *readers, struct read_job *job);

/*
 * For found() to call before it asks for an extract. The reader may have let go of the file, taking
 * it for known, and large files take so much memory that few are read at once. After false, found()
 * returns false, and the job is run again later.
 */
bool readers_admit(struct readers *readers, struct read_job *job, uint64_t file_size);

/* Has a reader close the descriptors that are not -1, since the last close of a mount can wait. */
void readers_close(struct readers *readers, struct cgroup_key cgroup, int fds[static READER_FDS]);

/* The jobs that wait or run. */
size_t readers_count_jobs(const struct readers *readers);
