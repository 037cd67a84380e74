/*
 * All that the shared back end has in the kernel: a hook, and its columns' events on each CPU.
 *
 * An event is swapped in two steps, with the accounts drained after each: rig_release() has the
 * hook stop reading it, and rig_reopen() has it read the new one. live changes only after a drain,
 * so it always says which columns the undrained differences cover.
 */
#pragma once

#include "daemon/count/bpf/columns.h"
#include "daemon/count/bpf/ringbuf.h"

struct rig_row {
	/* The CPU's epoch when its events were opened. */
	uint32_t epoch;
	/* The CPU may have been offline since then, so its events may be dead. */
	bool suspect;
	uint64_t live;
	/* The columns that are closed because of a hold. */
	uint64_t paused;
	/* What live becomes at rig_settle(), and the columns that rig_reopen() is to open. */
	uint64_t next_live;
	uint64_t wanted;
	/* Why the hook could not be run on this CPU when it was last tried. */
	struct fault flush_fault;
	/* CLOCK_MONOTONIC: since when it has not heard what to count there. 0 if it has. */
	uint64_t stalled_ns;
	struct cell *cells;
};

struct rig {
	const struct backend_host *host;
	struct columns columns;
	struct hook *hook;
	struct notices notices;
	/* By CPU slot. */
	struct rig_row *rows;
	size_t n_rows;
	bool paused;
	uint64_t n_denied;
	/* Time for which a CPU was stalled, and which has yet to be charged to the meters. */
	uint64_t lost_ns;
	/* The hook's count of unexplained work when its task records were last settled. */
	uint64_t unexplained;
};

/* The name of the events in the store. */
#define RIG_EVENTS "e"

/* Takes the columns and the hook, even if it fails. No event is open yet. */
int rig_new(const struct backend_host *host, struct columns *columns, struct hook *hook,
            struct rig **ret);
void rig_free(struct rig *rig);

/* Gives every CPU slot a row. */
int rig_grow(struct rig *rig);

/* Opens the events and starts the hook, CPU by CPU, taking over from old, which may be NULL. */
void rig_start(struct rig *rig, struct rig *old);

/* For an adopted rig: finds out again why the members that are not open are not. */
void rig_explain(struct rig *rig);

/* For an adopted rig. Returns whether its hook had been stopped on some CPU. */
bool rig_restart(struct rig *rig);

/* Books what each CPU has been doing up to now. */
void rig_flush(struct rig *rig);

/* Has the hook credit tasks that ran wholly unseen, if there is a sign of any. */
void rig_settle_tasks(struct rig *rig);

/* Returns whether any event must be swapped. With thorough, lasting faults are tried again too. */
bool rig_release(struct rig *rig, bool thorough);
/* Returns whether an event was closed or opened. */
bool rig_reopen(struct rig *rig);
void rig_settle(struct rig *rig);

/* Leaves the events with systemd, in place of any that were left before. */
void rig_store_events(const struct rig *rig);

/* Stops counting for good, even in what the kernel has yet to free, and takes the hook back. */
void rig_retire(struct rig *rig);

/* Whether a column's events are open on some CPU. */
bool rig_column_open(const struct rig *rig, size_t column);

DEFINE_CLEANUP(struct rig *, rig_free)
