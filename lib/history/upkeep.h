/* Keeps a store within Retention= and DiskMax=. kinds.h tells in which order things give way. */
#pragma once

#include "lib/history/history-db.h"

struct history_limits {
	uint64_t retention_ns;
	/* Of all the store's files together. */
	uint64_t bytes_max;
};

/* The part of bytes_max that is left to SQLite's log and its index. */
uint64_t history_limits_log_bytes(const struct history_limits *limits);

/* What the upkeep remembers from one step to the next. It starts as all zero. */
struct history_upkeep {
	struct history_limits limits;
	/* It has passed the limit on size, and is not yet safely below it. */
	bool shrinking;
	/* Blocks have been removed, so some cgroups and clocks may no longer be needed. */
	bool has_removed;
};

/* Call it before the first step, outside a transaction, and whenever the limits change. */
int history_upkeep_set_limits(struct history_upkeep *upkeep, struct history_db *db,
                              const struct history_limits *limits);

/* Does one short piece of work, in a transaction of its own. Returns 0 once there is no more. */
int history_upkeep_step(struct history_upkeep *upkeep, struct history_db *db);
