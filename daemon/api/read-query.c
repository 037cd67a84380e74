#include "daemon/api/read-query.h"

/* The CPU time that a caller other than root may spend on matching one pattern. */
#define MATCH_MS_MAX 100

int read_query_init(struct read_query *query, const struct call *call, struct counting *counting)
{
	const char *cgroup = call_string(call, "cgroup");
	const char *profile = call_string(call, "profile");
	const int r =
		cgroup ? pattern_init(&query->cgroup, pattern_guess_kind(cgroup), cgroup, NULL) : 0;

	query->counting = counting;
	query->access = call->connection->access;
	query->per_cpu = call_bool(call, "perCpu");
	query->profile = profile ? strdup(profile) : NULL;
	if (r == -ENOMEM || (profile && !query->profile))
		return -ENOMEM;
	if (r < 0)
		return call_invalid_parameter(call, "cgroup");
	if (profile && !access_knows(query->access, profile))
		return call_error(call, "io.pmud.counters.NoSuchProfile", "profile", profile);
	return 0;
}

void read_query_deinit(struct read_query *query)
{
	refresh_request_cancel(&query->refresh);
	pattern_deinit(&query->cgroup);
	free(TAKE(query->profile));
}

static const struct pattern *cgroup_pattern(const struct read_query *query)
{
	return query->cgroup.text ? &query->cgroup : NULL;
}

size_t read_query_count_counters(const struct read_query *query, const struct selection *selection)
{
	size_t count = 0;

	for (size_t i = 0; i < selection->count; i++) {
		const struct profile *profile = selection->series[i]->profile;
		const bool has_cpus = query->per_cpu && profile->device_kind == DEVICE_PERF;

		count += profile->events.count * (has_cpus ? query->counting->cpus.count : 1);
	}
	return count;
}

static bool is_selected(const struct read_query *query, const struct series *series)
{
	const bool is_device = series->cgroup_id == SERIES_DEVICE_ID;
	const struct pattern *cgroup = cgroup_pattern(query);

	/*
	 * Access is checked first, so that the time taken to match a pattern reveals nothing about
	 * names that the caller may not see.
	 */
	if (!access_shows(query->access, series->profile->name, is_device ? NULL : series->path,
	                  series->cgroup_id))
		return false;
	if (is_device)
		return registry_selects_device(series->profile, cgroup, NULL);
	return !cgroup ||
	       (pattern_match_named(cgroup, series->path, series->names) & PATTERN_MATCHES);
}

/* Selects only what the caller may see, and fails with -ETIME past MATCH_MS_MAX. */
static int select_restricted(const struct read_query *query, struct selection *ret)
{
	const int r = counting_select(query->counting, NULL, query->profile, ret);
	const uint64_t limit_ns = MATCH_MS_MAX * NS_PER_MS;
	const uint64_t wall_end_ns = clock_now_ns(CLOCK_MONOTONIC) + limit_ns;
	const uint64_t cpu_end_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + limit_ns;
	size_t kept = 0;

	for (size_t i = 0; r >= 0 && i < ret->count; i++) {
		/* The monotonic clock is checked first, since it needs no system call. */
		if (clock_now_ns(CLOCK_MONOTONIC) > wall_end_ns &&
		    clock_now_ns(CLOCK_THREAD_CPUTIME_ID) > cpu_end_ns)
			return -ETIME;
		if (is_selected(query, ret->series[i]))
			ret->series[kept++] = ret->series[i];
	}
	ret->count = kept;
	return r;
}

static int select_series(const struct read_query *query, struct selection *ret)
{
	const struct pattern *cgroup = cgroup_pattern(query);
	const enum access_level unrestricted =
		cgroup && pattern_has_wildcards(cgroup) ? ACCESS_CONTROL : ACCESS_READ;

	if (query->access->peer->level >= unrestricted)
		return counting_select(query->counting, cgroup, query->profile, ret);
	if (peer_is_tenant(query->access->peer) && query->access->n_grants == 0)
		return 0;
	return select_restricted(query, ret);
}

bool read_query_may_wait(const struct read_query *query)
{
	return counting_reads_files(query->counting) ||
	       (access_includes_ports(query->access) &&
	        counting_needs_async_refresh(query->counting, cgroup_pattern(query),
	                                     query->profile));
}

bool read_query_start_wait(struct read_query *query, void (*done)(void *userdata), void *userdata)
{
	_cleanup_(selection_deinit) struct selection selection = {};

	/* If this fails, so will read_query_run(). */
	if (counting_reads_files(query->counting) && select_series(query, &selection) < 0)
		return false;
	query->refresh = (struct refresh_request){
		.cgroup = cgroup_pattern(query),
		.profile = query->profile,
		.done = done,
		.userdata = userdata,
		.selection = &selection,
		.without_devices = !access_includes_ports(query->access),
	};
	return counting_refresh_async(query->counting, &query->refresh);
}

int read_query_run(const struct read_query *query, const struct call *call, struct selection *ret)
{
	const int r = select_series(query, ret);

	if (r == -ETIME)
		return call_limit_exceeded(call, "matchMs", MATCH_MS_MAX);
	if (r < 0)
		return r;
	if (read_query_count_counters(query, ret) > READ_QUERY_COUNTERS_MAX)
		return call_limit_exceeded(call, "counters", READ_QUERY_COUNTERS_MAX);
	for (size_t i = 0; query->per_cpu && i < ret->count; i++)
		ret->series[i]->read_per_cpu = true;
	return counting_refresh(query->counting, ret);
}
