/*
 * Selects the samples that a call asks for with its parameters cgroup, sinceMs and event, and that
 * the caller may see. It blocks, so it may run only in a worker.
 */
#pragma once

#include "daemon/api/worker-calls.h"
#include "daemon/sample/query/replay.h"

struct query_worker {
	struct store_query store_query;
	struct replay replay;
};

/* kinds has a bit for each enum sample_kind. It may answer the call with an error. If it returns 0,
 * the samples can be read from replay.source.
 */
int query_worker_init(struct query_worker *query, const struct call *call,
                      struct sampling *sampling, uint32_t kinds);
void query_worker_deinit(struct query_worker *query);
