/*
 * Keeps the totals through a restart. A checkpoint holds every series, and the shared back end's
 * state of the same moment. Whatever a client is told that could not be worked out again from those
 * is appended first, so no total falls, however the daemon ends.
 */
#pragma once

#include "daemon/count/registry.h"
#include "daemon/count/saved-series.h"
#include "daemon/state/checkpoint.h"

struct keeper {
	struct registry *registry;
	const struct cpus *cpus;
	struct backend *shared;
	struct checkpoint checkpoint;
	/*
	 * CLOCK_MONOTONIC: the earliest next checkpoint after a change, and the next in any case.
	 */
	uint64_t allowed_ns;
	uint64_t due_ns;

	/* What the last daemon left, from the start until keeper_finish_restore(). */
	bool restoring;
	struct checkpoint_image image;
	struct saved_set saved;
	/* The hook has gone on counting, and its series are being attached to it. */
	bool resuming;
};

#define KEEPER_EMPTY                           \
	{                                      \
		.checkpoint = CHECKPOINT_EMPTY \
	}

/* The first three members must be set. */
int keeper_init(struct keeper *keeper, struct fd_store *store, struct pmud_error *error);
void keeper_deinit(struct keeper *keeper);

/* Reads the saved series, and resumes those whose hook is still there. Only a shortage fails it. */
int keeper_begin_restore(struct keeper *keeper, const struct plan *plan);

/* Attaches a new series, from its saved totals if it has any. -EAGAIN if it must wait its turn. */
int keeper_attach(struct keeper *keeper, struct series *series, struct backend *backend,
                  uint64_t created_ns);

/*
 * What is left over of cgroups that were removed becomes their final totals. That of a cgroup which
 * has yet to be found waits for it, until the profiles change and it must be forgotten.
 */
int keeper_finish_restore(struct keeper *keeper, const struct cgroupfs *hierarchy);
void keeper_forget_saved(struct keeper *keeper);

void keeper_save(struct keeper *keeper);

/* Saves if something has changed, as far as the cost allows. True if fresh totals are due too. */
bool keeper_maintain(struct keeper *keeper);

/* After those fresh totals have been saved, at that cost in CPU time. */
void keeper_reschedule(struct keeper *keeper, uint64_t cost_ns);

/* To be called between refreshing these series and telling a client. */
void keeper_note(struct keeper *keeper, const struct selection *selection);
