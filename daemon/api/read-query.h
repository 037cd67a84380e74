/* Which series a caller of Read or Watch has asked for, and may see. */
#pragma once

#include "daemon/api/access.h"
#include "daemon/count/counting.h"
#include "daemon/varlink/call.h"

/* The most counters in one answer. It bounds the reply, and what a Watch makes the daemon keep. */
enum {
	READ_QUERY_COUNTERS_MAX = 262144
};

/* With only the first two members set, it selects everything. */
struct read_query {
	struct counting *counting;
	/* The access rights of the caller's connection. */
	const struct access *access;
	/* Its text is NULL for all cgroups and devices. */
	struct pattern cgroup;
	char *profile;
	bool per_cpu;
	/* While this is pending, the query must not move. */
	struct refresh_request refresh;
};

/* Takes the parameters cgroup, profile and perCpu. It may answer the call with an error. */
int read_query_init(struct read_query *query, const struct call *call, struct counting *counting);
void read_query_deinit(struct read_query *query);

/* Whether it can select something that is read asynchronously: an RDMA port, or cgroups' files. */
bool read_query_may_wait(const struct read_query *query);

/*
 * Starts to read those. If it returns true, read_query_run() must wait until done() is
 * called. Otherwise there is nothing to wait for, and done() is not called.
 */
bool read_query_start_wait(struct read_query *query, void (*done)(void *userdata), void *userdata);

/* Selects the series, and reads their counters. It may answer the call with an error. */
int read_query_run(const struct read_query *query, const struct call *call, struct selection *ret);

size_t read_query_count_counters(const struct read_query *query, const struct selection *selection);
