#include "count/series.h"

#include "event/syntax.h"

DEFINE_CLEANUP(struct series *, series_free)

int series_new(struct backend *backend, struct profile *profile, struct cgroup *cgroup,
               struct series **ret)
{
	_cleanup_(series_freep) struct series *series = malloc(sizeof(*series));

	if (!series)
		return -ENOMEM;
	*series = (struct series){
		.profile = profile_ref(profile),
		.path = strdup(cgroup->path),
		.cgroup_id = cgroup->id,
		.cgroup = cgroup,
	};

	const int r = series->path ? backend->ops->attach(backend, profile, cgroup, &series->meter)
	                           : -ENOMEM;

	if (r < 0)
		return r;
	*ret = TAKE(series);
	return 0;
}

void series_free(struct series *series)
{
	if (!series)
		return;
	if (series->meter)
		series->meter->backend->ops->detach(series->meter);
	totals_deinit(&series->final);
	totals_deinit(&series->common_start);
	profile_unref(series->profile);
	free(series->path);
	free(series);
}

static void refresh(struct series *series)
{
	series->meter->backend->ops->refresh(series->meter->backend, &series->meter, 1);
}

static int collect(const struct series *series, const struct cpus *cpus, bool per_cpu,
                   struct totals *ret)
{
	const size_t n_events = series->profile->events.count;
	const int r = totals_reset(ret, series->profile, per_cpu ? cpus->count : 0);
	struct tally tallies[SYNTAX_EVENTS_MAX];

	if (r < 0)
		return r;
	for (size_t slot = 0; slot < cpus->count; slot++) {
		if (!series->meter->backend->ops->tally(series->meter, slot, tallies))
			continue;
		for (size_t i = 0; i < n_events; i++)
			tally_add(&totals_row(ret, 0)[i], &tallies[i]);
		if (per_cpu)
			memcpy(totals_add_row(ret, (int32_t)cpus->slots[slot].id), tallies,
			       n_events * sizeof(*tallies));
	}
	return 0;
}

/* Whether some event began after another, and after the common start too. */
static bool lacks_common_start(const struct series *series, const struct totals *now)
{
	const struct totals *start = &series->common_start;
	const struct tally *sums = totals_row(now, 0);
	uint64_t first_since_ns = 0;
	bool staggered = false;

	for (size_t i = 0; i < now->profile->events.count; i++) {
		if (first_since_ns == 0)
			first_since_ns = sums[i].since_ns;
		staggered |= sums[i].since_ns != 0 && sums[i].since_ns != first_since_ns;
	}

	for (size_t i = 0; staggered && i < now->profile->events.count; i++) {
		const size_t column = totals_find_event(start, now->profile, i);

		if (sums[i].since_ns != 0 &&
		    (column == SIZE_MAX ||
		     totals_row(start, 0)[column].since_ns != sums[i].since_ns))
			return true;
	}
	return false;
}

static int keep(const struct series *series, const struct cpus *cpus, struct totals *ret)
{
	_cleanup_(totals_deinit) struct totals all = {};
	const int r = collect(series, cpus, true, &all);

	return r < 0 ? r : totals_copy(ret, &all, true);
}

int series_totals(struct series *series, const struct cpus *cpus, bool per_cpu, struct totals *ret)
{
	if (series_gone(series))
		return totals_copy(ret, &series->final, per_cpu);

	const int r = collect(series, cpus, per_cpu, ret);

	return r >= 0 && lacks_common_start(series, ret) ? keep(series, cpus, &series->common_start)
	                                                 : r;
}

int series_replan(struct series *series, struct profile *profile, const struct cpus *cpus)
{
	_cleanup_(totals_deinit) struct totals now = {};
	const int r = series->meter->backend->ops->replan(series->meter, profile);

	if (r < 0)
		return r;
	profile_ref(profile);
	profile_unref(series->profile);
	series->profile = profile;

	/* So that the common start is now, and not whenever a client first asks. */
	refresh(series);
	return series_totals(series, cpus, false, &now);
}

int series_end(struct series *series, const struct cpus *cpus)
{
	refresh(series);

	const int r = keep(series, cpus, &series->final);

	series->meter->backend->ops->detach(series->meter);
	series->meter = NULL;
	series->cgroup = NULL;
	series->gone_ns = clock_now_ns(CLOCK_MONOTONIC);
	return r;
}
