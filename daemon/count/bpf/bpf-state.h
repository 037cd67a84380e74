/*
 * All that the shared back end has in the kernel: a hook, and its columns' events on each CPU.
 *
 * An event is replaced in two steps. bpf_state_release() has the hook stop reading it, and
 * bpf_state_reopen() has it read the new one. Each is followed by a drain and bpf_state_commit().
 * So a row's live mask always says which columns the undrained counts cover.
 *
 * A pinned hook's events outlive the daemon in its events map, but the kernel gives no descriptor
 * for them again. The next daemon inherits them as they are, since a second set would compete with
 * them for the PMU. It cannot disable one or move it to another hook. It can only delete it from
 * the map, and the kernel then closes it after an RCU grace period.
 */
#pragma once

#include "daemon/count/bpf/accounts.h"
#include "daemon/count/bpf/columns.h"
#include "daemon/count/bpf/ringbuf.h"

/* How a timed column has fared on one CPU, whichever cgroups ran there. */
struct column_activity {
	/* Enabled time since it was last seen to run. */
	uint64_t waiting_ns;
	/* CLOCK_MONOTONIC: the last drains that saw it run, and wait. 0 if none has. */
	uint64_t last_run_ns;
	uint64_t last_wait_ns;
};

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
	/* CLOCK_MONOTONIC: since when the CPU has been idle, if a flush has just left it alone. */
	uint64_t idle_since_ns;
	/* Idle time that the root cgroup's clocks have been given ahead of the hook. */
	uint64_t ahead_ns;
	/* The columns whose events are inherited, and by column their IDs, or NULL. */
	uint64_t inherited;
	uint64_t *inherited_ids;
	/* By column. */
	struct group_member *members;
	struct column_activity *activity;
};

struct bpf_state {
	const struct backend_host *host;
	struct columns columns;
	struct hook *hook;
	struct accounts accounts;
	struct ringbuf ringbuf;
	/* By CPU slot. */
	struct bpf_state_row *rows;
	size_t n_rows;
	bool paused;
	uint64_t n_denied;
	/* CLOCK_MONOTONIC: when an inherited event was last deleted, or 0. */
	uint64_t deleted_ns;
	/* Time for which a CPU was stalled, and which the meters have yet to record as missed. */
	uint64_t lost_ns;
	/* hook_losses.unexplained as it was when the task records were last reconciled. */
	uint64_t unexplained;
	/* Some meter is the root cgroup's, so its own tasks are reconciled too. */
	bool counts_root;
	/* The columns that can count much on an idle CPU, as the TSC and tracepoints can. */
	uint64_t counting_in_idle;
	/* A fault of some CPU, if any has one, so that a sum need not look at every CPU. */
	struct counter_fault flush_fault;
	struct counter_fault column_faults[HOOK_COLUMNS_MAX];
};

/* The names in systemd's store of the bundle of perf events and, with layout 1, of each event. */
#define STORED_EVENTS_NAME "events"
#define STORED_EVENT_NAME "e"

/* Takes ownership of the columns and the hook, even if it fails. No event is open yet. */
int bpf_state_new(const struct backend_host *host, struct columns *columns, struct hook *hook,
                  struct bpf_state **ret);
void bpf_state_free(struct bpf_state *state);

/* Gives every CPU slot a row. */
int bpf_state_grow(struct bpf_state *state);

/* Opens the events and starts the hook, CPU by CPU, taking over from old, which may be NULL. */
void bpf_state_start(struct bpf_state *state, struct bpf_state *old);

/* While adopting: inherits the event with that ID. Returns 1 if it is still counting, or 0. */
int bpf_state_inherit(struct bpf_state *state, size_t slot, size_t column, uint64_t id);

/* The kernel's ID of an event, or 0 if it is not open. */
uint64_t bpf_state_event_id(const struct bpf_state *state, size_t slot, size_t column);

/* After adopting: finds out again why each event that is not open fails to open. */
void bpf_state_diagnose(struct bpf_state *state);

/* After adopting: runs the hook on every CPU. Returns whether it had been stopped on any. */
bool bpf_state_restart(struct bpf_state *state);

/* Has the hook attribute what each CPU has counted up to now. */
void bpf_state_flush(struct bpf_state *state);

/*
 * To flush only some CPUs: survey, flush those that are wanted among the surveyed, and end. CPUs of
 * which the survey can say nothing have been flushed already. If that is all of them, the survey
 * returns false and has ended the flush.
 */
bool bpf_state_survey(struct bpf_state *state);
bool bpf_state_is_surveyed(const struct bpf_state *state, size_t slot);
void bpf_state_flush_cpu(struct bpf_state *state, size_t slot);
void bpf_state_end_flush(struct bpf_state *state);

/* Makes every reading partial until the next flush. */
void bpf_state_set_fault(struct bpf_state *state, struct counter_fault fault);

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

/* Puts the events in systemd's store as one bundle, in place of any there. Pins need none. */
void bpf_state_store_events(const struct bpf_state *state);
void bpf_state_unstore_events(const struct backend_host *host);

/*
 * Stops counting, even in the programs and events that the kernel has yet to free, and removes the
 * hook from the store.
 */
void bpf_state_stop(struct bpf_state *state);

/* Whether a column's events are open on some CPU. */
bool bpf_state_column_open(const struct bpf_state *state, size_t column);

DEFINE_CLEANUP(struct bpf_state *, bpf_state_free)
