#include "daemon/api/compact-read.h"

#include "daemon/api/compact-reply.h"
#include "daemon/count/series-reading.h"
#include "lib/base/hashmap.h"
#include "lib/count/counter-json.h"

struct profile_index {
	/* The profile's address. */
	struct hash_key key;
};

struct compact_read {
	struct compact_reply reply;
	/* Of struct profile_index, in the order of their descriptions. */
	struct hashmap profiles;
	const struct profile *last_profile;
	uint32_t last_index;
};

static void compact_read_deinit(struct compact_read *read)
{
	compact_reply_deinit(&read->reply);
	hashmap_deinit(&read->profiles);
}

static void describe_profile(struct buffer *out, const struct profile *profile)
{
	json_begin_object(out, NULL);
	json_write_string(out, "name", profile->name);
	if (profile->device)
		json_write_string(out, "device", profile->device);
	json_begin_array(out, "columns");
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct pmud_event *event = &profile->events.events[i];

		if (event->hidden)
			continue;
		json_begin_object(out, NULL);
		json_write_string(out, "event", event->name);
		counter_json_write_unit(out, event->scale, event->unit);
		json_end_object(out);
	}
	json_end_array(out);
	json_end_object(out);
}

/* A profile is described when it first gets an index. */
static uint32_t index_of(struct compact_read *read, const struct profile *profile)
{
	if (profile == read->last_profile)
		return read->last_index;

	const size_t n_known = read->profiles.count;
	const struct profile_index *entry = hashmap_ensure(&read->profiles, (uintptr_t)profile, 0);

	if (!entry) {
		read->reply.profiles.failed = true;
		return 0;
	}
	if (read->profiles.count > n_known)
		describe_profile(&read->reply.profiles, profile);
	read->last_profile = profile;
	read->last_index = hashmap_index(&read->profiles, entry);
	return read->last_index;
}

/* A cgroup's ID stands for its path, since a cgroup cannot be renamed. */
static uint64_t hash_series(struct compact_read *read, const struct selection *selection,
                            uint64_t hash)
{
	for (size_t i = 0; i < selection->count; i++) {
		const struct series *series = selection->series[i];
		const uint64_t profile = index_of(read, series->profile);

		hash = hash_add(hash_add(hash, series->cgroup_id),
		                profile << 1 | series_is_gone(series));
	}
	return hash;
}

static void describe_series(struct compact_read *read, const struct series *series,
                            const struct totals *totals)
{
	struct buffer *out = &read->reply.series;

	json_begin_object(out, NULL);
	json_write_count(out, "profile", index_of(read, series->profile));
	if (!series->profile->device) {
		json_write_path(out, "cgroup", series->path);
		json_write_count(out, "cgroupId", series->cgroup_id);
		container_names_write_json(out, series->names);
	}
	if (series_is_gone(series))
		json_write_bool(out, "gone", true);
	if (totals->n_rows > 1) {
		json_begin_array(out, "cpus");
		for (size_t row = 1; row < totals->n_rows; row++)
			json_write_count(out, NULL, (uint64_t)totals->cpus[row]);
		json_end_array(out);
	}
	json_end_object(out);
}

static bool needs_detail(const struct counter_value *count)
{
	const struct raw_count *raw = &count->raw;

	return count->state != PMUD_STATE_COUNTED || raw->from_device || raw->missed_ns != 0 ||
	       raw->counts.enabled_ns == 0 || raw->counts.running_ns != raw->counts.enabled_ns;
}

/* Each number is known if Read would give it. */
static void write_detail(struct buffer *out, size_t index, const struct counter_value *count)
{
	const struct raw_count *raw = &count->raw;
	const bool has_begun = raw->since_ns != 0;

	compact_put_count(out, index);
	compact_put_count(out, count->state);
	compact_put_if_known(out, raw->counts.enabled_ns, has_begun && !raw->from_device);
	compact_put_if_known(out, raw->counts.running_ns, has_begun && !raw->from_device);
	compact_put_if_known(out, raw->missed_ns, has_begun && !raw->fault.cause);
}

static void add_counter(struct compact_reply *reply, const struct counter_value *count)
{
	const size_t index = compact_reply_add_value(reply, count->raw.value, count->known);

	if (needs_detail(count))
		write_detail(&reply->details, index, count);
}

static void add_row(struct compact_reply *reply, const struct totals *totals, size_t row)
{
	const struct pmud_event_list *events = &totals->profile->events;
	const struct raw_count *raw_counts = totals_row(totals, row);

	for (size_t i = 0; i < events->count; i++) {
		struct counter_value count;

		if (events->events[i].hidden)
			continue;
		counter_value_of_total(&count, &raw_counts[i]);
		if (events->events[i].implausible)
			counter_value_mark_implausible(&count, events->events[i].implausible);
		add_counter(reply, &count);
	}
}

static void add_exact_sums(struct compact_reply *reply, const struct series_reading *reading)
{
	const struct pmud_event_list *events = &reading->profile->events;

	for (size_t i = 0; i < events->count; i++)
		if (!events->events[i].hidden)
			add_counter(reply, &reading->counts[i]);
}

static int add_series(struct compact_read *read, const struct read_query *query,
                      const struct selection *selection)
{
	_cleanup_(totals_deinit) struct totals totals = {};
	const bool wants_only_sums = !read->reply.describes && !query->per_cpu;
	struct series_reading reading;

	reading.n_exact = 0;
	for (size_t i = 0; i < selection->count; i++) {
		struct series *series = selection->series[i];
		int r = compact_reply_send_if_full(&read->reply);

		selection_prefetch(selection, i);
		if (r == 0 && wants_only_sums && series_reading_of_exact_counts(&reading, series)) {
			add_exact_sums(&read->reply, &reading);
			continue;
		}
		if (r == 0)
			r = series_totals(series, &query->counting->cpus, query->per_cpu, &totals);
		if (r != 0)
			return r;
		if (read->reply.describes)
			describe_series(read, series, &totals);
		/* Row 0 has the sums, which are given only if there are no rows for CPUs. */
		for (size_t row = totals.n_rows > 1 ? 1 : 0; row < totals.n_rows; row++)
			add_row(&read->reply, &totals, row);
	}
	return 0;
}

int compact_read_send(const struct call *call, const struct read_query *query, uint64_t run_id)
{
	_cleanup_(selection_deinit) struct selection selection = {};
	_cleanup_(compact_read_deinit) struct compact_read read = {
		.reply.call = call,
		.profiles = { .entry_size = sizeof(struct profile_index), .min_slots = 8 },
	};
	int r = read_query_run(query, call, &selection);

	if (r != 0)
		return r;

	const uint64_t seed =
		hash_add(run_id, name_table_generation(query->counting->registry.names));

	read.reply.time_ns = clock_now_ns(CLOCK_REALTIME);
	/* Which CPUs a series has is known only once its totals are, which is too late for an ID.
	 */
	if (query->per_cpu)
		read.reply.describes = true;
	else
		compact_reply_set_layout(&read.reply, hash_series(&read, &selection, seed));
	r = add_series(&read, query, &selection);
	return r != 0 ? r : compact_reply_finish(&read.reply, NULL, 0);
}
