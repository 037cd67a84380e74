/*
 * Finishes the stacks that come with a copy, and puts every raw_stack into the sample store.
 *
 * A stack is pending while the mappings of its process are being read, or a table is being made. It
 * is stored as far as it can be unwound once it has waited for too long, or when the pending stacks
 * take too much memory and its cgroup has the most. Its copy is then wiped, and exists nowhere
 * else.
 */
#pragma once

#include "daemon/sample/store/gaps.h"
#include "daemon/sample/store/sample-store.h"
#include "daemon/sample/unwind/bindings.h"

#define PENDING_STACK_NS (5 * NS_PER_S)

enum {
	PENDING_STACKS_BYTES_MAX = 16 * 1024 * 1024
};

struct live_unwinder {
	struct sample_store *store;
	struct gaps *gaps;
	const struct coverage *coverage;
	struct table_cache tables;
	struct bindings bindings;

	/* Oldest first. */
	TAILQ_HEAD(pending_stack_list, pending_stack) pending;
	struct cgroup_accounts accounts;
	size_t n_pending;
	size_t pending_bytes;
	/* Their most since there were last none. */
	size_t peak_bytes;
};

/* Where a sample is to be stored. */
struct stack_destination {
	struct cgroup_key cgroup;
	const char *path;
	struct event_desc *desc;
};

void live_unwinder_init(struct live_unwinder *unwinder, struct sample_store *store,
                        struct gaps *gaps, const struct coverage *coverage);
/* First flush it, clear its bindings, and free the processes. */
void live_unwinder_deinit(struct live_unwinder *unwinder);

/* Sets UnwindMemoryMax=. */
void live_unwinder_set_limit(struct live_unwinder *unwinder, size_t bytes_max);

/* What counts against that: the daemon's tables and the walker's. */
static inline size_t live_unwinder_table_bytes(const struct live_unwinder *unwinder)
{
	return unwinder->tables.entries.bytes + unwinder->bindings.bytes;
}

/* Stores the sample now or later. Fails as sample_store_add() does. */
int live_unwinder_add(struct live_unwinder *unwinder, const struct stack_destination *destination,
                      const struct raw_stack *stack);

/* Stores the pending stacks that have nothing more to wait for, or no more time. */
void live_unwinder_retry(struct live_unwinder *unwinder);

/* Stores all pending stacks, as far as they can be unwound now. */
void live_unwinder_flush(struct live_unwinder *unwinder);

/* Whether a stack from before that time (CLOCK_MONOTONIC) is pending. */
bool live_unwinder_is_behind(const struct live_unwinder *unwinder, uint64_t time_ns);
