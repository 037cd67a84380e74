#include "daemon/count/saved-series.h"

#include "lib/base/array.h"
#include "lib/base/bitmap.h"
#include "lib/event/syntax.h"

#define CAUSE_EARLIER "time was missed before pmud last restarted; missedNs says how much"
#define CAUSE_NEVER "the event was not being counted before pmud last restarted"

enum {
	FLAG_FROM_CREATION = 1 << 0,
	FLAG_SHARED = 1 << 1,
	/* Since format 2: each raw count ends with its uncertainty. */
	FLAG_UNCERTAINTY = 1 << 2,
	/* Since format 2: the series ends with the totals from its cgroup's files. */
	FLAG_STATS = 1 << 3,
	/* Since format 2: the sums come before the rows for CPUs, and do not follow from them. */
	FLAG_SUMS = 1 << 4,
	/* Since format 2: the rows for CPUs have been given up. */
	FLAG_LACKS_CPUS = 1 << 5,
};

/* A profile as it was when it was saved. */
struct saved_profile {
	/* NULL if no profile has that name now. */
	struct profile *profile;
	size_t n_events;
	/* For each saved event, its index in the present profile, or SIZE_MAX. */
	size_t columns[SYNTAX_EVENTS_MAX];
};

/* Profiles are numbered from 1. Each is described after the first use of its number. */
static void write_profile(struct series_writer *writer, const struct profile *profile)
{
	size_t index = 0;

	while (index < writer->n_profiles && writer->profiles[index] != profile)
		index++;
	serialize_number(writer->out, index + 1);
	if (index < writer->n_profiles)
		return;

	const struct profile **slot = ARRAY_APPEND(writer->profiles, writer->n_profiles);

	if (slot)
		*slot = profile;
	writer->out->failed |= !slot;
	serialize_string(writer->out, profile->key);
	serialize_events(writer->out, &profile->events);
}

static bool has_uncertainty(const struct totals *totals)
{
	for (const struct raw_count *sum = totals->raw_counts; sum < totals_row(totals, 1); sum++)
		if (sum->uncertainty.count > 0 || sum->uncertainty.ns > 0)
			return true;
	return false;
}

static void write_counts(struct buffer *out, const struct totals *totals, size_t row,
                         bool with_uncertainty)
{
	for (const struct raw_count *raw = totals_row(totals, row);
	     raw < totals_row(totals, row + 1); raw++) {
		serialize_number(out, raw->counts.raw);
		serialize_number(out, raw->value - raw->counts.raw);
		serialize_number(out, raw->counts.running_ns);
		serialize_number(out, raw->counts.enabled_ns - raw->counts.running_ns);
		serialize_number(out, raw->carried_ns);
		if (with_uncertainty) {
			serialize_number(out, raw->uncertainty.count);
			serialize_number(out, raw->uncertainty.ns);
		}
	}
}

void series_writer_add(struct series_writer *writer, const struct series *series,
                       const struct totals *totals, bool shared)
{
	const size_t n_events = totals->profile->events.count;
	const bool with_uncertainty = has_uncertainty(totals);
	struct buffer *out = writer->out;

	write_profile(writer, totals->profile);
	serialize_string(out, series->path);
	serialize_number(out, series->cgroup_id);
	serialize_number(out, (series->from_creation ? FLAG_FROM_CREATION : 0U) |
	                              (shared ? FLAG_SHARED : 0U) |
	                              (with_uncertainty ? FLAG_UNCERTAINTY : 0U) |
	                              (series->stats ? FLAG_STATS : 0U) | FLAG_SUMS |
	                              (totals->lacks_cpus ? FLAG_LACKS_CPUS : 0U));
	serialize_number(out, series->refreshed_ns);
	serialize_number(out, series->gone_ns);
	for (size_t i = 0; i < n_events; i++) {
		serialize_number(out, totals_row(totals, 0)[i].since_ns);
		serialize_number(out, totals_row(totals, 0)[i].missed_ns);
	}

	serialize_number(out, totals->n_rows - 1);
	write_counts(out, totals, 0, with_uncertainty);
	for (size_t row = 1; row < totals->n_rows; row++) {
		serialize_number(out, (uint64_t)totals->cpus[row]);
		write_counts(out, totals, row, with_uncertainty);
	}
	if (series->stats)
		cgroup_stats_serialize(out, series->stats);
}

void series_writer_finish(struct series_writer *writer)
{
	serialize_number(writer->out, 0);
	free(TAKE(writer->profiles));
}

void saved_set_deinit(struct saved_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		totals_deinit(&set->items[i]->checkpointed);
		totals_deinit(&set->items[i]->updated);
		free(set->items[i]->stats);
		free(set->items[i]->path);
		free(set->items[i]);
	}
	free(set->items);
	id_map_deinit(&set->by_cgroup);
	*set = (struct saved_set){};
}

struct saved_series *saved_set_find(const struct saved_set *set, uint64_t cgroup_id,
                                    const struct profile *profile)
{
	struct saved_series *saved = id_map_get(&set->by_cgroup, cgroup_id);

	while (saved && saved_series_latest(saved)->profile != profile)
		saved = saved->next_in_cgroup;
	return saved;
}

static void read_profile(struct saved_profile *saved_profile, struct deserializer *in,
                         const struct plan *plan)
{
	_cleanup_(event_list_deinit) struct pmud_event_list events = {};
	const struct plan_entry *entry = plan_find(plan, deserialize_string(in));

	deserialize_events(in, &events);
	saved_profile->profile = entry ? entry->profile : NULL;
	saved_profile->n_events = in->failed ? 0 : events.count;
	for (size_t i = 0; i < saved_profile->n_events; i++)
		saved_profile->columns[i] =
			entry ? event_list_find_counter(&entry->profile->events, &events.events[i])
			      : SIZE_MAX;
}

/* Adds one row's counts to row and to sums. Either may be NULL. */
static void read_counts(struct deserializer *in, const struct saved_profile *saved_profile,
                        uint64_t flags, struct raw_count *row, struct raw_count *sums)
{
	static const struct counter_fault none = {};

	for (size_t i = 0; i < saved_profile->n_events; i++) {
		const size_t column = saved_profile->columns[i];
		struct accumulator accumulator = {};
		struct scaler *scaler = &accumulator.scaler;

		scaler->total.raw = deserialize_number(in);
		scaler->value = scaler->total.raw + deserialize_number(in);
		scaler->total.running_ns = deserialize_number(in);
		scaler->total.enabled_ns = scaler->total.running_ns + deserialize_number(in);
		scaler->carried_ns = deserialize_number(in);
		if (flags & FLAG_UNCERTAINTY) {
			accumulator.uncertainty.count = deserialize_number(in);
			accumulator.uncertainty.ns = deserialize_number(in);
		}
		if (row && column != SIZE_MAX)
			raw_count_add_accumulator(&row[column], &accumulator, 0, &none, false);
		if (sums && column != SIZE_MAX)
			raw_count_add_accumulator(&sums[column], &accumulator, 0, &none, false);
	}
}

/* Which CPU missed the time is not saved, so every row shows it all. */
static void read_row(struct deserializer *in, const struct saved_profile *saved_profile,
                     uint64_t flags, struct totals *totals)
{
	const uint64_t cpu = deserialize_number(in);
	struct raw_count *row = totals->profile ? totals_add_row(totals, (int32_t)cpu) : NULL;
	struct raw_count *sums = totals->raw_counts;

	in->failed |= cpu >= BITMAP_BITS;
	for (size_t i = 0; row && i < totals->profile->events.count; i++)
		row[i] = (struct raw_count){
			.since_ns = sums[i].since_ns,
			.missed_ns = sums[i].missed_ns,
			.missed_cause = sums[i].missed_cause,
			.fault = sums[i].fault,
		};
	read_counts(in, saved_profile, flags, row, flags & FLAG_SUMS ? NULL : sums);
}

/* ret stays empty for a profile that is gone. */
static void read_totals(struct deserializer *in, const struct saved_profile *saved_profile,
                        uint64_t flags, struct totals *ret)
{
	uint64_t since_ns[SYNTAX_EVENTS_MAX];
	uint64_t missed_ns[SYNTAX_EVENTS_MAX];
	const size_t n_saved = saved_profile->n_events;

	for (size_t i = 0; i < n_saved; i++) {
		since_ns[i] = deserialize_number(in);
		missed_ns[i] = deserialize_number(in);
	}

	const size_t n_rows = deserialize_count(in, BITMAP_BITS);

	if (saved_profile->profile && totals_reset(ret, saved_profile->profile, n_rows) < 0)
		in->failed = true;
	for (size_t i = 0; ret->profile && i < ret->profile->events.count; i++)
		totals_row(ret, 0)[i].fault.cause = CAUSE_NEVER;
	for (size_t i = 0; ret->profile && i < n_saved; i++)
		if (saved_profile->columns[i] != SIZE_MAX && since_ns[i] != 0)
			totals_row(ret, 0)[saved_profile->columns[i]] = (struct raw_count){
				.since_ns = since_ns[i],
				.missed_ns = missed_ns[i],
				.missed_cause = missed_ns[i] > 0 ? CAUSE_EARLIER : NULL,
			};

	if (flags & FLAG_SUMS)
		read_counts(in, saved_profile, flags, NULL, ret->raw_counts);
	for (size_t row = 0; row < n_rows && !in->failed; row++)
		read_row(in, saved_profile, flags, ret);
	ret->lacks_cpus = flags & FLAG_LACKS_CPUS;
}

static struct saved_series *add_series(struct saved_set *set, uint64_t cgroup_id, const char *path)
{
	struct saved_series *saved = calloc(1, sizeof(*saved));
	struct saved_series **slot = saved ? ARRAY_APPEND(set->items, set->count) : NULL;

	if (!slot) {
		free(saved);
		return NULL;
	}
	*slot = saved;
	saved->cgroup_id = cgroup_id;
	saved->path = strdup(path);
	saved->next_in_cgroup = id_map_get(&set->by_cgroup, cgroup_id);
	return saved->path && id_map_put(&set->by_cgroup, cgroup_id, saved) == 0 ? saved : NULL;
}

/* Also puts the values in the totals, which are all that is left of a cgroup that has gone. */
static struct cgroup_stats *read_stats(struct deserializer *in, struct totals *totals)
{
	struct cgroup_stats *stats = malloc(sizeof(*stats));

	in->failed |= !stats;
	if (!stats)
		return NULL;
	cgroup_stats_deserialize(in, stats);
	for (size_t i = 0; totals->profile && i < totals->profile->events.count; i++) {
		const struct pmud_event *event = &totals->profile->events.events[i];
		struct raw_count *sum = &totals_row(totals, 0)[i];

		if (!event_is_in_cgroup_file(event) || sum->since_ns == 0)
			continue;

		const struct stats_total *total = &stats->totals[event->attr.config];

		sum->value = total->value;
		sum->counts = (struct scaler_counts){ total->value, total->covered_ns,
			                              total->covered_ns };
	}
	return stats;
}

/* An update that has only the sums leaves the rows for CPUs as they were at the checkpoint. */
static int pack_update(struct saved_series *saved, const struct totals *update)
{
	_cleanup_(totals_deinit) struct totals merged = {};

	if (update->n_rows > 1 || update->lacks_cpus || !saved->checkpointed.packed)
		return totals_pack(&saved->updated, update, TOTALS_AFFECTED_CPUS, NULL);
	if (totals_copy(&merged, &saved->checkpointed, TOTALS_AFFECTED_CPUS) < 0)
		return -ENOMEM;
	memcpy(merged.raw_counts, update->raw_counts,
	       update->profile->events.count * sizeof(struct raw_count));
	return totals_pack(&saved->updated, &merged, TOTALS_AFFECTED_CPUS, NULL);
}

static void read_series(struct saved_set *set, struct deserializer *in,
                        const struct saved_profile *saved_profile, bool is_update)
{
	_cleanup_(totals_deinit) struct totals totals = {};
	const char *path = deserialize_string(in);
	const uint64_t cgroup_id = deserialize_number(in);
	const uint64_t flags = deserialize_number(in);
	const uint64_t refreshed_ns = deserialize_number(in);
	const uint64_t gone_ns = deserialize_number(in);

	read_totals(in, saved_profile, flags, &totals);

	_cleanup_free_ struct cgroup_stats *stats =
		flags & FLAG_STATS ? read_stats(in, &totals) : NULL;

	if (in->failed || !totals.profile)
		return;

	struct saved_series *saved = saved_set_find(set, cgroup_id, totals.profile);

	if (!saved)
		saved = add_series(set, cgroup_id, path);
	if (!saved) {
		in->failed = true;
		return;
	}

	saved->from_creation = flags & FLAG_FROM_CREATION;
	saved->shared = flags & FLAG_SHARED;
	saved->refreshed_ns = refreshed_ns;
	saved->gone_ns = gone_ns;
	free(saved->stats);
	saved->stats = TAKE(stats);
	if (is_update)
		in->failed |= pack_update(saved, &totals) < 0;
	else
		in->failed |=
			totals_pack(&saved->checkpointed, &totals, TOTALS_AFFECTED_CPUS, NULL) < 0;
}

void saved_set_read(struct saved_set *set, struct deserializer *in, const struct plan *plan,
                    bool is_update)
{
	_cleanup_free_ struct saved_profile *saved_profiles = NULL;
	size_t count = 0;

	for (uint64_t number = 0; (number = deserialize_number(in)) != 0;) {
		struct saved_profile *fresh =
			number == count + 1 ? ARRAY_APPEND(saved_profiles, count) : NULL;

		if (fresh)
			read_profile(fresh, in, plan);
		if (number > count) {
			in->failed = true;
			return;
		}
		read_series(set, in, &saved_profiles[number - 1], is_update);
	}
}
