/*
 * How many file descriptors the counters may use. The rest of RLIMIT_NOFILE is reserved for
 * sampling, for the daemon itself and for clients, so that those can always connect.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * The start of the message in shortage. A tenant is shown only this part, since the rest would
 * reveal how many cgroups there are.
 */
#define FD_BUDGET_SHORTAGE "out of file descriptors"

struct fd_budget {
	/* RLIMIT_NOFILE. */
	uint64_t limit;
	/* Held for the life of the daemon by other things than counters. */
	uint64_t fixed;
	/* Held by samplers, and for their DSOs and workers. */
	uint64_t sampling;
	/* Held by counters. */
	uint64_t used;
	/* Counters that could not be opened because of the limit. */
	uint64_t denied;
	/* The reason that is shown for every denied counter. */
	char shortage[192];
	/* The two numbers in it. */
	uint64_t stated_needed;
	uint64_t stated_limit;
};

/* Reads the limit again, since it can be raised from outside, and rewrites shortage. */
void fd_budget_update(struct fd_budget *budget);

/* How many counters the limit has room for. */
uint64_t fd_budget_capacity(const struct fd_budget *budget);

/* The least limit under which nothing would be denied. */
uint64_t fd_budget_needed(const struct fd_budget *budget);

/* How many clients may be connected at once. */
uint64_t fd_budget_connections(const struct fd_budget *budget);
