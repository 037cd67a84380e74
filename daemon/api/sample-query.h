/* Which samples a caller has asked for, with the parameters cgroup, sinceMs and event. */
#pragma once

#include "daemon/sample/query/replay.h"
#include "daemon/varlink/call.h"

/* For a method's table. */
#define SAMPLE_QUERY_PARAMETERS                                                    \
	{ "cgroup", PARAMETER_STRING, true }, { "sinceMs", PARAMETER_INT, false }, \
	{                                                                          \
		"event", PARAMETER_STRING, false                                   \
	}

struct sample_query {
	struct store_query store_query;
	struct replay replay;
};

/*
 * In a worker. kinds has a bit for each enum sample_kind. Returns 1 if it has answered the call
 * with an error, and else replay.source is ready.
 */
int sample_query_init(struct sample_query *query, const struct call *call,
                      struct sampling *sampling, uint32_t kinds);
void sample_query_deinit(struct sample_query *query);
