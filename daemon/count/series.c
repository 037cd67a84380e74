#include "daemon/count/series.h"

#include "daemon/names/name-table.h"
#include "lib/base/array.h"

static bool is_plain(const char *path)
{
	while (*path >= ' ' && *path < 0x7f && *path != '"' && *path != '\\' && *path != '%')
		path++;
	return *path == '\0';
}

int series_new(struct profile *profile, const struct cgroup_identity *cgroup, struct series **ret)
{
	_cleanup_(series_freep) struct series *series = malloc(sizeof(*series));

	if (!series)
		return -ENOMEM;
	*series = (struct series){
		.profile = profile_ref(profile),
		.path = strdup(cgroup->path),
		.path_length = strlen(cgroup->path),
		.cgroup_id = cgroup->id,
		.path_is_plain = is_plain(cgroup->path),
		.n_refs = 1,
		.from_creation = cgroup->created_ns != 0,
		.refreshed_ns = clock_now_ns(CLOCK_MONOTONIC),
		.made_ns = clock_now_ns(CLOCK_MONOTONIC),
		.made_realtime_ns = clock_now_ns(CLOCK_REALTIME),
	};
	if (!series->path ||
	    cgroup_stats_set_profile(&series->stats, profile, cgroup->created_ns) < 0)
		return -ENOMEM;
	*ret = TAKE(series);
	return 0;
}

void series_free(struct series *series)
{
	if (!series)
		return;
	if (series->meter)
		series->final_waits = TAKE(series->meter->waits);
	backend_detach_meter(TAKE(series->meter));
	totals_deinit(&series->final);
	free(TAKE(series->stats));
	totals_deinit(&series->common_start);
	totals_deinit(&series->floor);
	series_unref(series);
}

struct series *series_ref(struct series *series)
{
	series->n_refs++;
	return series;
}

void series_unref(struct series *series)
{
	if (--series->n_refs > 0)
		return;
	wait_totals_free(series->final_waits);
	profile_unref(series->profile);
	name_table_release(series->names);
	free(series->path);
	free(series);
}

int series_attach(struct series *series, struct backend *backend, uint64_t created_ns,
                  const struct resume_point *from)
{
	const struct cgroup_identity identity = { series->path, series->cgroup_id, created_ns };
	_cleanup_(totals_deinit) struct totals totals = {};
	const int r = backend_attach_meter(backend, series->profile, &identity, &series->meter);

	series->backend = series->meter ? backend : NULL;
	if (r < 0 || !from)
		return r;
	if (totals_copy(&totals, from->totals, TOTALS_AFFECTED_CPUS) < 0)
		return -ENOMEM;
	return backend->ops->resume(series->meter, &(struct resume_point){ &totals, from->gap_ns });
}

static void refresh_meter(struct series *series)
{
	series->refreshed_ns = clock_now_ns(CLOCK_MONOTONIC);
	series->meter->backend->ops->refresh(series->meter->backend, &series->meter, 1);
}

static int raise_to_floor(const struct totals *packed_floor, struct totals *totals)
{
	_cleanup_(totals_deinit) struct totals unpacked = {};
	const struct totals *floor = totals->n_rows > 1 ? &unpacked : packed_floor;

	if (totals->n_rows > 1 && totals_copy(&unpacked, packed_floor, TOTALS_AFFECTED_CPUS) < 0)
		return -ENOMEM;
	for (size_t row = 0; row < totals->n_rows; row++) {
		const struct raw_count *least = totals_find_row(floor, totals->cpus[row], row);

		for (size_t i = 0; least && i < totals->profile->events.count; i++) {
			const size_t column = totals_find_event(floor, totals->profile, i);
			struct raw_count *raw = &totals_row(totals, row)[i];

			if (column != SIZE_MAX && least[column].since_ns == raw->since_ns)
				raw->value = MAX(raw->value, least[column].value);
		}
	}
	return 0;
}

static int meter_totals(const struct series *series, bool per_cpu, struct totals *ret)
{
	const struct backend *backend = series->meter->backend;
	const int r = totals_reset(ret, series->profile, per_cpu ? backend->host->cpus->count : 0);

	if (r < 0)
		return r;
	ret->read_ns = series->refreshed_ns;
	backend->ops->totals(series->meter, per_cpu, ret);
	if (series->stats)
		cgroup_stats_fill(series->stats, ret);
	return series->floor.profile ? raise_to_floor(&series->floor, ret) : 0;
}

static bool is_usable_start(const struct raw_count *start, const struct raw_count *now)
{
	if (!raw_count_continues(now, start))
		return false;
	/* While the fault or the starvation lasts, a later start would be no better. */
	if (now->fault.cause || now->starved)
		return true;
	return !start->fault.cause && !raw_count_is_incomplete_since(now, start);
}

/* Whether a metric needs the common start, and one of its events has missed something since. */
static bool lacks_common_start(const struct series *series, const struct totals *now)
{
	const struct totals *start = &series->common_start;
	const struct profile *profile = now->profile;
	const struct raw_count *sums = totals_row(now, 0);

	for (const struct metric *metric = profile->metrics;
	     metric < profile->metrics + profile->n_metrics; metric++) {
		if (totals_suffice_for_metric(now, 0, metric))
			continue;
		for (const size_t *event = metric->inputs;
		     event < metric->inputs + metric->n_inputs; event++) {
			if (sums[*event].since_ns == 0)
				continue;

			const size_t column = totals_find_event(start, profile, *event);

			if (column == SIZE_MAX ||
			    !is_usable_start(&totals_row(start, 0)[column], &sums[*event]))
				return true;
		}
	}
	return false;
}

/* Packed totals, with rows only for the CPUs on which the cgroup has run. */
static int snapshot(const struct series *series, enum totals_rows rows, struct totals *ret)
{
	_cleanup_(totals_deinit) struct totals all = { .only_used_cpus = true };
	const int r = meter_totals(series, true, &all);

	return r < 0 ? r
	             : totals_pack(ret, &all, rows, series->meter->backend->host->per_cpu_budget);
}

int series_collect(const struct series *series, const struct cpus *cpus, bool per_cpu,
                   struct totals *ret)
{
	const enum totals_rows rows = per_cpu ? TOTALS_AFFECTED_CPUS : TOTALS_NO_CPUS;
	const int r = series_is_gone(series) ? totals_copy(ret, &series->final, rows)
	                                     : meter_totals(series, per_cpu, ret);

	if (series_is_gone(series))
		ret->read_ns = series->refreshed_ns;
	ret->n_online = series->profile->n_metrics > 0 ? cpus_online(cpus) : 0;
	return r;
}

int series_totals(struct series *series, const struct cpus *cpus, bool per_cpu, struct totals *ret)
{
	int r = series_collect(series, cpus, per_cpu, ret);

	if (r < 0 || series_is_gone(series) || series->profile->n_metrics == 0 ||
	    !lacks_common_start(series, ret))
		return r;
	r = snapshot(series, TOTALS_COUNTED_CPUS, &series->common_start);
	if (r >= 0)
		series->common_start_ns =
			clock_now_ns(CLOCK_REALTIME) -
			(clock_now_ns(CLOCK_MONOTONIC) - series->common_start.read_ns);
	return r;
}

/* Both meters are running when each is read, so only the moment between those reads is lost. */
int series_move(struct series *series, struct backend *backend)
{
	const struct cgroup_identity identity = { series->path, series->cgroup_id, 0 };
	_cleanup_(totals_deinit) struct totals totals = { .only_used_cpus = true };
	struct meter *meter = NULL;
	int r = backend_attach_meter(backend, series->profile, &identity, &meter);

	if (r < 0)
		return r;
	refresh_meter(series);
	backend->ops->refresh(backend, &meter, 1);

	r = meter_totals(series, true, &totals);
	if (r >= 0)
		r = backend->ops->resume(meter, &(struct resume_point){ .totals = &totals });

	if (r < 0) {
		backend_detach_meter(meter);
		return r;
	}
	backend_detach_meter(series->meter);
	series->meter = meter;
	series->backend = backend;
	return 0;
}

int series_set_profile(struct series *series, struct profile *profile)
{
	_cleanup_(totals_deinit) struct totals now = {};
	const struct backend *backend = series->meter->backend;
	int r = cgroup_stats_set_profile(&series->stats, profile, 0);

	if (r >= 0 && backend->ops->set_profile)
		r = backend->ops->set_profile(series->meter, profile);
	if (r < 0)
		return r;
	profile_ref(profile);
	profile_unref(series->profile);
	series->profile = profile;
	series->refreshed_ns = clock_now_ns(CLOCK_MONOTONIC);

	/* This sets the common start now, and not whenever a client first asks. */
	return series_totals(series, backend->host->cpus, false, &now);
}

int series_end(struct series *series)
{
	refresh_meter(series);

	const int r = snapshot(series, TOTALS_AFFECTED_CPUS, &series->final);

	if (r >= 0 && series->stats)
		cgroup_stats_mark_final(series->stats, &series->final);
	series->final_waits = TAKE(series->meter->waits);
	backend_detach_meter(TAKE(series->meter));
	series->backend = NULL;
	series->gone_ns = clock_now_ns(CLOCK_MONOTONIC);
	return r;
}

double series_seconds_since(const struct series *series, uint64_t since_ns)
{
	const uint64_t offset_ns =
		since_ns < series->made_realtime_ns + NS_PER_S
			? series->made_realtime_ns - series->made_ns
			: clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_MONOTONIC);

	return (double)(int64_t)(series->refreshed_ns + offset_ns - since_ns) / (double)NS_PER_S;
}
