/*
 * All that the shared back end has in the kernel: a hook, and its columns' events on each CPU.
 *
 * An event is replaced in two steps. bpf_state_release() has the hook stop reading it, and
 * bpf_state_reopen() has it read the new one. Each is followed by a drain and bpf_state_commit().
 * So a row's live mask always says which columns the undrained counts cover.
 */
#pragma once

#include "daemon/count/bpf/columns.h"
#include "daemon/count/bpf/ringbuf.h"

/* One CPU. The masks have a bit for each column. */
struct bpf_state_row {
	/* The CPU's epoch when its events were opened. */
	uint32_t epoch;
	/* The CPU may have been offline since then, so its events may be dead. */
	bool maybe_dead;
	/* The columns that the hook reads. */
	uint64_t live;
	/* The columns that are closed because of a hold. */
	uint64_t paused;
	/* What live becomes at the next commit, and the columns that are to be reopened. */
	uint64_t next_live;
	uint64_t wanted;
	/* Why the hook could not be run on this CPU when it was last tried. */
	struct counter_fault flush_fault;
	/* CLOCK_MONOTONIC: since when HOOK_RUN has been failing on the CPU, or 0. */
	uint64_t stalled_ns;
	struct group_member *members;
};

struct bpf_state {
	const struct backend_host *host;
	struct columns columns;
	struct hook *hook;
	struct ringbuf ringbuf;
	/* By CPU slot. */
	struct bpf_state_row *rows;
	size_t n_rows;
	bool paused;
	uint64_t n_denied;
	/* Time for which a CPU was stalled, and which the meters have yet to record as missed. */
	uint64_t lost_ns;
	/* hook_losses.unexplained as it was when the task records were last reconciled. */
	uint64_t unexplained;
};

/* The name of the perf events in systemd's descriptor store. */
#define STORED_EVENTS_NAME "e"

/* Takes ownership of the columns and the hook, even if it fails. No event is open yet. */
int bpf_state_new(const struct backend_host *host, struct columns *columns, struct hook *hook,
                  struct bpf_state **ret);
void bpf_state_free(struct bpf_state *state);

/* Gives every CPU slot a row. */
int bpf_state_grow(struct bpf_state *state);

/* Opens the events and starts the hook, CPU by CPU, taking over from old, which may be NULL. */
void bpf_state_start(struct bpf_state *state, struct bpf_state *old);

/* After adopting: finds out again why each event that is not open fails to open. */
void bpf_state_diagnose(struct bpf_state *state);

/* After adopting: runs the hook on every CPU. Returns whether it had been stopped on any. */
bool bpf_state_restart(struct bpf_state *state);

/* Has the hook attribute what each CPU has counted up to now. */
void bpf_state_flush(struct bpf_state *state);

/*
 * Has the hook reconcile its task records (see task-records.bpf.h), if it has seen work that no
 * known task accounts for.
 */
void bpf_state_reconcile_tasks(struct bpf_state *state);

/* Returns whether any event must be reopened. With retry_all, permanent faults are retried too. */
bool bpf_state_release(struct bpf_state *state, bool retry_all);
/* Returns whether an event was closed or opened. */
bool bpf_state_reopen(struct bpf_state *state);
void bpf_state_commit(struct bpf_state *state);

/* Puts the events in systemd's store, in place of any that were there. */
void bpf_state_store_events(const struct bpf_state *state);

/*
 * Stops counting, even in the programs and events that the kernel has yet to free, and removes the
 * hook from the store.
 */
void bpf_state_stop(struct bpf_state *state);

/* Whether a column's events are open on some CPU. */
bool bpf_state_column_open(const struct bpf_state *state, size_t column);

DEFINE_CLEANUP(struct bpf_state *, bpf_state_free)
