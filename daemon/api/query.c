#include "daemon/api/query.h"

/* What a caller other than root may spend on matching one pattern. */
#define MATCH_MS_MAX 100

int query_init(struct query *query, const struct call *call)
{
	const char *cgroup = call_string(call, "cgroup");
	const char *profile = call_string(call, "profile");
	int r = cgroup ? pattern_init(&query->cgroup, pattern_guess_kind(cgroup), cgroup, NULL) : 0;

	query->access = &call->connection->access;
	query->per_cpu = call_bool(call, "perCpu");
	query->profile = profile ? strdup(profile) : NULL;
	if (r == -ENOMEM || (profile && !query->profile))
		return -ENOMEM;

	if (r < 0)
		r = call_invalid_parameter(call, "cgroup");
	else if (profile && !access_knows(query->access, profile))
		r = call_error(call, "io.pmud.counters.NoSuchProfile", "profile", profile);
	else
		return 0;
	return r < 0 ? r : 1;
}

void query_deinit(struct query *query)
{
	pattern_deinit(&query->cgroup);
	free(TAKE(query->profile));
}

bool query_await(const struct query *query, struct counting *counting,
                 struct refresh_request *refresh_request)
{
	refresh_request->cgroup = query->cgroup.text ? &query->cgroup : NULL;
	refresh_request->profile = query->profile;
	return access_reaches_ports(query->access) &&
	       counting_refresh_async(counting, refresh_request);
}

size_t query_count_counters(const struct query *query, const struct selection *selection,
                            const struct counting *counting)
{
	size_t count = 0;

	for (size_t i = 0; i < selection->count; i++) {
		const struct profile *profile = selection->series[i]->profile;
		const bool has_cpus = query->per_cpu && profile->device_kind == DEVICE_PERF;

		count += profile->events.count * (has_cpus ? counting->cpus.count : 1);
	}
	return count;
}

static bool is_selected(const struct query *query, const struct series *series)
{
	const bool is_device = series->cgroup_id == SERIES_DEVICE_ID;
	const struct pattern *cgroup = query->cgroup.text ? &query->cgroup : NULL;

	/* First, so that not even the time that a pattern takes depends on hidden names. */
	if (!access_shows(query->access, series->profile->name, is_device ? NULL : series->path,
	                  series->cgroup_id))
		return false;
	if (is_device)
		return registry_selects_device(series->profile, cgroup, NULL);
	return !cgroup || (pattern_match(cgroup, series->path) & PATTERN_MATCHES);
}

/* Fails with -ETIME past MATCH_MS_MAX. */
static int select_guarded(const struct query *query, struct counting *counting,
                          struct selection *ret)
{
	const int r = counting_select(counting, NULL, query->profile, ret);
	const uint64_t limit_ns = MATCH_MS_MAX * NS_PER_MS;
	const uint64_t look_ns = clock_now_ns(CLOCK_MONOTONIC) + limit_ns;
	const uint64_t end_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + limit_ns;
	size_t kept = 0;

	for (size_t i = 0; r >= 0 && i < ret->count; i++) {
		/* The first clock needs no system call. */
		if (clock_now_ns(CLOCK_MONOTONIC) > look_ns &&
		    clock_now_ns(CLOCK_THREAD_CPUTIME_ID) > end_ns)
			return -ETIME;
		if (is_selected(query, ret->series[i]))
			ret->series[kept++] = ret->series[i];
	}
	ret->count = kept;
	return r;
}

static int select_series(const struct query *query, struct counting *counting,
                         struct selection *ret)
{
	const struct pattern *cgroup = query->cgroup.text ? &query->cgroup : NULL;
	const enum access_level needed =
		cgroup && pattern_has_wildcards(cgroup) ? ACCESS_CONTROL : ACCESS_READ;

	if (access_meets(query->access, needed))
		return counting_select(counting, cgroup, query->profile, ret);
	if (access_is_tenant(query->access) && query->access->n_grants == 0)
		return 0;
	return select_guarded(query, counting, ret);
}

int query_run(const struct query *query, const struct call *call, struct counting *counting,
              struct selection *ret)
{
	int r = select_series(query, counting, ret);

	if (r == -ETIME)
		r = call_limit_exceeded(call, "matchMs", MATCH_MS_MAX);
	else if (r >= 0 && query_count_counters(query, ret, counting) > QUERY_COUNTERS_MAX)
		r = call_limit_exceeded(call, "counters", QUERY_COUNTERS_MAX);
	else if (r >= 0)
		return counting_refresh(counting, ret);
	return r < 0 ? r : 1;
}

size_t query_first_row(const struct query *query, const struct totals *totals)
{
	/* A removed cgroup that never ran has no row for any CPU, and must still be seen to end. */
	return query->per_cpu && totals->n_rows > 1 ? 1 : 0;
}
