/*
 * Keeps samples for longer than they fit as the kernel wrote them.
 *
 * At each of the recorder's ticks, and whenever the sample store is getting full, it has a worker
 * sum the new samples into blocks. Those go to the store on disk, or else stay in memory for
 * History=. So each sample is in exactly one place:
 *
 *     on disk, or on the way    up to written_ns
 *     in blocks                 from there to summed_ns
 *     in the sample store       the chunks from the generation first_unsummed on
 *
 * The sample store keeps summed samples too, for as long as it has room.
 */
#pragma once

#include "daemon/history/summed-blocks.h"
#include "daemon/history/symbol-leases.h"
#include "daemon/sample/sampling.h"
#include "daemon/sample/store/pull-ends.h"

/* One run of the worker. */
struct sum_job {
	/* 0 once it has been reaped. */
	pid_t pid;
	/* -1 unless it is running. */
	int fd;
	struct event *readable;
	struct buffer reply;
	/* CLOCK_MONOTONIC: when it was forked, which is the end of its last window. */
	uint64_t to_ns;
	/* Its blocks are for the disk, and the daemon is about to stop. */
	bool is_for_disk;
	bool is_last;
	/* What sample_store.n_evicted_early was then. */
	uint64_t n_evicted_early;
};

struct sample_recorder {
	struct sampling *sampling;
	struct recorder *recorder;
	const struct settings *settings;
	struct summed_blocks blocks;
	struct symbol_leases leases;
	struct pull_ends pull_ends;
	/* CLOCK_MONOTONIC. */
	uint64_t started_ns;
	uint64_t written_ns;
	uint64_t summed_ns;

	struct sum_job job;
	/* A tick came while the worker was running. */
	bool is_due;
	/* The configuration has been applied, so what it no longer covers is to be dropped. */
	bool has_changed;
	/* Ends a worker that takes too long, reaps it, and lets blocks expire. */
	struct event *timer;
};

/* The three must outlive it, though the recorder may be freed just before it. */
int sample_recorder_new(struct sampling *sampling, struct recorder *recorder,
                        const struct settings *settings, struct sample_recorder **ret);
void sample_recorder_free(struct sample_recorder *samples);

/* Call it before what is sampled changes, since blocks say which profiles they were taken for. */
void sample_recorder_flush(struct sample_recorder *samples);

/* Call it after sampling_apply(), and after recorder_apply(). */
void sample_recorder_apply(struct sample_recorder *samples);

/* False while samples are neither in the sample store nor back from the worker. */
bool sample_recorder_has_caught_up(const struct sample_recorder *samples, uint64_t time_ns);
