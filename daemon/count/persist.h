/*
 * Saves the totals, and restores them after a restart. A checkpoint holds every series, and the
 * shared back end's state of the same moment. Before a client is sent a value that a restarted
 * daemon could not compute again from the checkpoint and the BPF maps, the value is appended as an
 * update. So no total falls, however the daemon ends.
 */
#pragma once

#include "daemon/count/registry.h"
#include "daemon/count/saved-series.h"
#include "daemon/state/checkpoint.h"

struct persist {
	struct registry *registry;
	/*
	 * The back end whose BPF programs and maps (the "hook") go on counting while no daemon
	 * runs.
	 */
	struct backend *shared;
	struct checkpoint checkpoint;
	/*
	 * CLOCK_MONOTONIC: the earliest time for a checkpoint after a change, and the time for the
	 * next periodic one.
	 */
	uint64_t allowed_ns;
	uint64_t due_ns;

	/*
	 * The state that the previous daemon saved. It is kept from startup until
	 * persist_finish_restore().
	 */
	bool restoring;
	struct checkpoint_image image;
	struct saved_set saved;
	/*
	 * The previous daemon's hook is being taken over (adopted), and the series that it has been
	 * counting are being attached.
	 */
	bool resuming;
};

int persist_init(struct persist *persist, struct registry *registry, struct backend *shared,
                 struct pmud_error *error);
void persist_deinit(struct persist *persist);

/*
 * Reads the saved series, and resumes those whose hook still runs. It fails only for lack of memory
 * or descriptors.
 */
int persist_begin_restore(struct persist *persist, const struct plan *plan);

/*
 * Attaches a new series, from its saved totals if it has any. Returns -EAGAIN for one that must
 * wait until the hook has been adopted.
 */
int persist_attach(struct persist *persist, struct series *series, struct backend *backend,
                   uint64_t created_ns);

/*
 * Ends the restore. Saved totals that no series has resumed become final totals if their cgroup has
 * been removed. Those of a cgroup that exists but has no series yet are kept for it, until
 * persist_forget_saved() at the next reload.
 */
int persist_finish_restore(struct persist *persist);
void persist_forget_saved(struct persist *persist);

void persist_save(struct persist *persist);

/* Saves after a change, as often as the cost allows. Returns true if a periodic save is due. */
bool persist_maintain(struct persist *persist);

/* Schedules the next periodic save, given the CPU time that the last one took. */
void persist_reschedule(struct persist *persist, uint64_t cost_ns);

/*
 * Appends an update if needed. Call it between refreshing these series and sending their values to
 * a client.
 */
void persist_append_changes(struct persist *persist, const struct selection *selection);
