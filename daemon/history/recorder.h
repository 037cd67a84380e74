/*
 * The top object of the history. Every RecordInterval= it "ticks": it asks its sources what has
 * happened, and queues that as one batch for the writer, a process of its own. A batch is written
 * whole or not at all. Nothing here touches the disk, except recorder_open_history().
 *
 * Times are CLOCK_MONOTONIC. The writer turns a block's bounds into store time, but not what is in
 * the block, so times in there must be relative to its bounds.
 */
#pragma once

#include "daemon/config/configuration.h"
#include "daemon/count/counting.h"
#include "lib/history/batch.h"

struct recorder;

enum tick_kind {
	TICK_REGULAR,
	/* The daemon is stopping, so a source must hand over all that it has. */
	TICK_LAST,
	/*
	 * For a worker that is about to be forked, so that its answer reaches up to now. What a
	 * source adds is never written, and it must add the same again at the next tick. A source
	 * whose workers read its memory adds nothing.
	 */
	TICK_PREVIEW,
};

struct recorder_tick {
	enum tick_kind kind;
	uint64_t from_ns;
	uint64_t to_ns;
};

typedef void (*recorder_source)(void *userdata, struct recorder *recorder,
                                const struct recorder_tick *tick);

/* directory is NULL if there is none. Nothing is recorded until recorder_apply(). */
int recorder_new(const char *directory, const struct configuration *configuration,
                 struct counting *counting, struct recorder **ret);
void recorder_free(struct recorder *recorder);

/* Sources are called in this order, and only while recorder_is_on(). */
int recorder_add_source(struct recorder *recorder, recorder_source source, void *userdata);

/* Follows Retention=, DiskMax= and RecordInterval= of the configuration. */
void recorder_apply(struct recorder *recorder);

/* Records what has happened so far, before a reload changes what is counted and who owns it. */
void recorder_flush(struct recorder *recorder);

/*
 * Records the last interval, waits a few seconds at most for it to be written, and leaves the next
 * daemon what it needs to go on without a gap. Call it after counting_save().
 */
void recorder_stop(struct recorder *recorder);

/* Writes the JSON member "history" of io.pmud.status, and adds any problems. */
void recorder_write_status(const struct recorder *recorder, struct buffer *out,
                           struct diagnostics *problems);

/* Whether there is a directory, and Retention= is not 0. */
bool recorder_is_on(const struct recorder *recorder);

/* For sources, during a tick. A failure loses the whole batch, and shows in the status. */

/* Call it in each tick for each cgroup that a block mentions. It costs one look-up. */
void recorder_add_cgroup(struct recorder *recorder, uint64_t id, const char *path);

/* Copies the block, of which id, boot and level are ignored. It must end by the tick's end. */
void recorder_add_block(struct recorder *recorder, const struct history_block *block);

/*
 * Between these two, the two functions above work outside a tick, and fill an extra batch. Its
 * blocks may be of any time up to now.
 */
void recorder_begin_extra(struct recorder *recorder);
void recorder_commit_extra(struct recorder *recorder);

/* It goes up whenever a batch has been dropped, or the store has been replaced by an empty one. */
uint64_t recorder_losses(const struct recorder *recorder);

/* False while the disk fails or hangs. */
bool recorder_is_writing(const struct recorder *recorder);

/*
 * In a worker, whether or not anything is being recorded: these start a batch for
 * history_db_add_unwritten(), and add a cgroup with its owners to it.
 */
void recorder_init_batch(const struct recorder *recorder, struct history_batch *ret);
void recorder_describe_cgroup(const struct recorder *recorder, struct history_batch *batch,
                              uint64_t id, const char *path);

/* Whether a window that ends at that date (CLOCK_REALTIME) reaches past the last tick. */
bool recorder_needs_preview(const struct recorder *recorder, uint64_t date_ns);

/*
 * Whether the counters that are read in the background have been read since then. If not, this
 * starts to read them, and is to be called again.
 */
bool recorder_prepare_preview(struct recorder *recorder, uint64_t since_ns);

/* For a worker that will call recorder_open_history(): makes the preview, just before the fork. */
void recorder_preview(struct recorder *recorder);

/*
 * In a worker: the store as of now, with what has not been written yet. Its newest clock is of this
 * boot. If the disk hangs or the store cannot be read, db->unavailable says so. Fails with
 * -ENODATA if nothing is being recorded.
 */
int recorder_open_history(const struct recorder *recorder, struct history_db **ret,
                          struct pmud_error *error);

/* In a worker, after a failure or at its end: has the writer check a store that seems damaged. */
void recorder_report_damage(const struct recorder *recorder, const struct history_db *db);
