/* What workers do with the samples that are not on disk yet. */
#pragma once

#include "daemon/history/sample-recorder.h"
#include "lib/history/batch.h"

/* A worker_main, for the sample recorder's job: sums the new samples, and replies with the changes.
 */
int sum_worker_run(void *samples, int fd, int setup_result);

/* In the daemon: applies the job's reply, or fails and changes no block. */
int sum_worker_read_reply(struct sample_recorder *samples);

/* For a worker that answers a call. */
struct unwritten_samples {
	struct sample_recorder *samples;
	uint32_t kinds;
	/* Only saves work: the cgroups that are left out must not be of interest. */
	bool (*takes_cgroup)(void *userdata, const char *path, uint64_t id);
	void *userdata;
	/* They must outlive the history that they are added to. */
	struct history_batch summed;
	struct history_batch raw;
};

void unwritten_samples_deinit(struct unwritten_samples *unwritten);

/*
 * Adds the blocks in memory to the history. It also hides what the daemon has stored since the
 * fork, and lets the history read the symbol cache.
 */
int unwritten_samples_add_summed(struct unwritten_samples *unwritten, struct history_db *db);

/* Adds the rest, after which the worker can replay no raw samples. */
int unwritten_samples_add_raw(struct unwritten_samples *unwritten, struct history_db *db);
