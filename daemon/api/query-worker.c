#include "daemon/api/query-worker.h"

#include "daemon/api/access.h"
#include "lib/base/clock.h"

#include <sys/param.h>

/* The CPU time that a caller other than root may spend on finding the cgroups of a report. */
#define MATCH_MS_MAX 1000

static bool admits(const void *access, const struct profile *profile, const char *path, uint64_t id)
{
	return access_shows(access, profile->name, path, id);
}

int query_worker_init(struct query_worker *query, const struct call *call,
                      struct sampling *sampling, uint32_t kinds)
{
	const struct access *access = call->connection->access;
	const struct profile_filter tenant = { admits, access };
	const int64_t span_ms = call_int(call, "sinceMs", 0);
	struct store_query_params wanted = {
		.cgroup = call_string(call, "cgroup"),
		.kinds = kinds,
		.span_ns = MIN((uint64_t)span_ms, UINT64_MAX / NS_PER_MS) * NS_PER_MS,
		.event = call_string(call, "event"),
		.tenant = peer_is_tenant(access->peer) ? &tenant : NULL,
	};
	struct pmud_error error;

	if (call_has(call, "sinceMs") && span_ms <= 0)
		return call_invalid_parameter(call, "sinceMs");
	if (access->peer->level < ACCESS_CONTROL)
		wanted.deadline_ns =
			clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + MATCH_MS_MAX * NS_PER_MS;

	int r = store_query_init(&query->store_query, sampling, &wanted, &error);

	/* Every sample has a stack, if only of one frame, so another section's event will do. */
	for (uint32_t kind = 0;
	     r == -ENODATA && wanted.event && kinds == 1U << SAMPLE_STACKS && kind < N_SAMPLE_KINDS;
	     kind++) {
		wanted.kinds = 1U << kind;
		store_query_deinit(&query->store_query);
		if (store_query_init(&query->store_query, sampling, &wanted, NULL) >= 0)
			r = 0;
	}
	if (r >= 0)
		return replay_init(&query->replay, &query->store_query, &error);
	if (r == -EINVAL)
		return call_invalid_parameter(call, "cgroup");
	if (r == -ETIME)
		return call_limit_exceeded(call, "matchMs", MATCH_MS_MAX);
	if (r == -ENODATA)
		return call_error(call, "io.pmud.reports.NotSampled", "reason", error.message);
	return r;
}

void query_worker_deinit(struct query_worker *query)
{
	replay_deinit(&query->replay);
	store_query_deinit(&query->store_query);
}
