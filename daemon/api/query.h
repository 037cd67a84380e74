/* Which readings a caller of Read or Watch has asked for. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/varlink/call.h"

/*
 * The most counters in one answer. It bounds the reply, and what a watcher makes the daemon keep.
 */
enum {
	QUERY_COUNTERS_MAX = 262144
};

struct query {
	/* The connection's. */
	const struct access *access;
	/* Its text is NULL for all. */
	struct pattern cgroup;
	char *profile;
	bool per_cpu;
};

/* Both return 1 if they have answered the call with an error. */
int query_init(struct query *query, const struct call *call);
/* Selects the series that the caller may see, and reads their counters. */
int query_run(const struct query *query, const struct call *call, struct counting *counting,
              struct selection *ret);

/* Comes before each query_run(). If it returns true, that must wait until the waiter is done. */
bool query_await(const struct query *query, struct counting *counting,
                 struct refresh_request *refresh_request);

void query_deinit(struct query *query);

size_t query_count_counters(const struct query *query, const struct selection *selection,
                            const struct counting *counting);

/* The first row of the totals that the caller wants. The rest follow it. */
size_t query_first_row(const struct query *query, const struct totals *totals);
