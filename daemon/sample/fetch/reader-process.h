/*
 * The daemon's side of one reader process (see reader/reader.h): starting it, and exchanging the
 * messages of one job at a time with it. Nothing here waits for the reader.
 */
#pragma once

#include "daemon/sample/fetch/read-job.h"

#include <sys/types.h>

enum reader_state {
	READER_ABSENT,
	READER_IDLE,
	READER_BUSY,
	/* Its socket is closed, but it has not been reaped. It still counts against its cgroup. */
	READER_ENDING
};

struct reader_process {
	enum reader_state state;
	pid_t pid;
	int fd;
	/* CLOCK_MONOTONIC: when it started its job, or finished the last one. */
	uint64_t since_ns;
	/* CLOCK_MONOTONIC: when it started its job, or last sent a message. */
	uint64_t message_ns;

	struct read_job *job;
	/*
	 * Copied from the job, since a stuck reader still counts against them after its job ends.
	 */
	struct cgroup_key cgroup;
	uint64_t resource;
	/* It has sent READER_OPENED. */
	bool has_opened;
	struct read_result result;
	/* How much has arrived of the message, and then of the bytes that follow it. */
	size_t n_received;

	/* For the pool. */
	struct reader_pool *pool;
	struct event *readable;
};

int reader_process_spawn(struct reader_process *reader);

/* Makes the reader busy with the job, even if it fails because the reader is gone. */
int reader_process_send_job(struct reader_process *reader, struct read_job *job);

/*
 * Receives what has arrived, and calls the job's found() if need be. Returns 1 once the result is
 * complete, -EAGAIN if more is to come, and any other error if the reader must be stopped.
 */
int reader_process_receive(struct reader_process *reader);

/* Whether it is working on a job, or has been stopped and not yet reaped. */
static inline bool reader_process_is_occupied(const struct reader_process *reader)
{
	return reader->state == READER_BUSY || reader->state == READER_ENDING;
}
