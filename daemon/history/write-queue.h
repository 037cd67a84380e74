/*
 * The batches that have not been written yet, and the daemon's side of the writer. Nothing here
 * waits, except write_queue_drain(). A batch stays until the writer has it on disk, so a failure is
 * tried again with the next batch. When the queue is full, the oldest are dropped.
 */
#pragma once

#include "daemon/history/writer-protocol.h"
#include "lib/history/batch.h"

#include <event2/event.h>
#include <sys/queue.h>

struct queued_batch {
	TAILQ_ENTRY(queued_batch) link;
	struct history_batch batch;
};

/* In memory that the daemon shares with its workers. */
struct reader_flags {
	/* A worker has found the store damaged. */
	_Atomic bool met_damage;
	/* As in struct writer_report. */
	_Atomic bool log_held;
};

struct write_queue {
	struct event_base *base;
	const char *directory;
	struct history_limits limits;
	struct reader_flags *flags;

	TAILQ_HEAD(, queued_batch) batches;
	size_t bytes;
	/* Intervals that were dropped. */
	uint64_t n_lost;
	/* How many batches have been dropped, and stores replaced. */
	uint64_t n_losses;

	/* The writer. pid stays until it has been reaped. */
	pid_t pid;
	int fd;
	struct event *readable;
	struct event *writable;
	struct event *watchdog;
	/* The writer is to be ended once the queue is empty, and has been told to end. */
	bool closing;
	bool closed;

	/* The first batch is being sent, or waits for its answer. */
	bool busy;
	struct writer_request request;
	size_t n_sent;
	/* CLOCK_MONOTONIC: when the writer last showed life, and the CPU time that it had used. */
	uint64_t alive_ns;
	uint64_t cpu_ns;
	bool hangs;

	struct writer_report incoming;
	size_t n_received;
	/* The last report, with the result and the error of the last answer. */
	struct writer_report report;
	bool has_answered;
	bool has_written;
};

/* Call write_queue_deinit() even if it fails. */
int write_queue_init(struct write_queue *queue, struct event_base *base, const char *directory);
void write_queue_deinit(struct write_queue *queue);

/* Takes what the batch holds, and leaves it empty. Starts the writer if there is none. */
void write_queue_add(struct write_queue *queue, struct history_batch *batch);

/* Lets the writer end once it has written all, or has failed to. */
void write_queue_close(struct write_queue *queue);

/* The same, and waits for that for a few seconds at most. */
void write_queue_drain(struct write_queue *queue);
