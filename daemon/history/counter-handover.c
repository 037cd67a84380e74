#include "daemon/history/counter-handover.h"

#include "daemon/base/log.h"
#include "daemon/state/saved-file.h"
#include "lib/base/hash.h"

#define STORE_NAME "history"
#define FORMAT_VERSION 1
#define CAUSE_EARLIER "the event was not being counted before pmud restarted"

/* The key is the cgroup's ID and a hash of the profile's key. */
struct handed_series {
	struct hash_key key;
	struct deserializer totals;
};

static uint64_t hash_of(const char *text)
{
	return hash_add_text(0, text, strlen(text));
}

static void save_totals(const struct recorded_series *recorded, struct buffer *out)
{
	const struct pmud_event_list *events = &recorded->totals.profile->events;

	serialize_number(out, recorded->ended);
	for (size_t i = 0; i < events->count; i++) {
		const struct raw_count *raw = &totals_row(&recorded->totals, 0)[i];

		serialize_string(out, events->events[i].name);
		serialize_number(out, raw->since_ns);
		serialize_number(out, raw->value);
		serialize_number(out, raw->counts.raw);
		serialize_number(out, raw->counts.enabled_ns);
		serialize_number(out, raw->counts.running_ns);
		serialize_number(out, raw->missed_ns);
		serialize_number(out, raw->carried_ns);
		serialize_number(out, raw->uncertainty.count);
		serialize_number(out, raw->uncertainty.ns);
		serialize_number(out, raw->ran_ns);
		serialize_number(out, raw->extended);
		serialize_number(out, raw->fault.cause != NULL);
	}
}

void counter_handover_save(const struct counter_recorder *counters, uint64_t tick_ns)
{
	struct fd_store *store = counters->counting->host.store;
	_cleanup_(selection_deinit) struct selection all = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	_cleanup_(buffer_deinit) struct buffer totals = {};

	if (!fd_store_keeps_state(store) ||
	    registry_select(&counters->counting->registry, NULL, NULL, &all) < 0)
		return;
	serialize_number(&out, FORMAT_VERSION);
	serialize_number(&out, tick_ns);
	for (size_t i = 0; i < all.count; i++) {
		const struct series *series = all.series[i];
		const struct recorded_series *recorded =
			hashmap_get(&counters->series, series->serial, 0);

		if (!recorded || !recorded->totals.profile)
			continue;
		buffer_clear(&totals);
		save_totals(recorded, &totals);
		out.failed |= totals.failed;
		serialize_number(&out, series->cgroup_id);
		serialize_string(&out, series->profile->key);
		serialize_bytes(&out, buffer_text(&totals), totals.length);
	}

	_cleanup_(saved_file_deinit) struct saved_file file = SAVED_FILE_EMPTY;
	int r = out.failed ? -ENOMEM : saved_file_open(&file, store, STORE_NAME);

	if (r >= 0)
		r = saved_file_write(&file, 0, &(struct iovec){ out.data, out.length }, 1);
	if (r >= 0)
		return;
	log_warning("cannot save the history's last totals, so the restart will be a gap: %s",
	            strerror(-r));
	fd_store_remove(store, STORE_NAME);
}

static int restore_totals(struct deserializer in, struct profile *profile,
                          struct recorded_series *recorded)
{
	if (totals_reset(&recorded->totals, profile, 0) < 0)
		return -ENOMEM;
	recorded->ended = deserialize_number(&in);
	while (in.next < in.end && !in.failed) {
		const struct pmud_event *event =
			event_list_find_name(&profile->events, deserialize_string(&in));
		struct raw_count raw = {};

		raw.since_ns = deserialize_number(&in);
		raw.value = deserialize_number(&in);
		raw.counts.raw = deserialize_number(&in);
		raw.counts.enabled_ns = deserialize_number(&in);
		raw.counts.running_ns = deserialize_number(&in);
		raw.missed_ns = deserialize_number(&in);
		raw.carried_ns = deserialize_number(&in);
		raw.uncertainty.count = deserialize_number(&in);
		raw.uncertainty.ns = deserialize_number(&in);
		raw.ran_ns = deserialize_number(&in);
		raw.extended = deserialize_number(&in);
		raw.fault.cause = deserialize_number(&in) ? CAUSE_EARLIER : NULL;
		if (event)
			totals_row(&recorded->totals, 0)[event - profile->events.events] = raw;
	}
	return 0;
}

/* Whether some perf event has gone on from the last totals, and has missed no time. */
static bool has_gone_on(const struct totals *now, const struct totals *last)
{
	for (size_t i = 0; i < now->profile->events.count; i++) {
		const struct raw_count *raw = &totals_row(now, 0)[i];
		const struct raw_count *before = &totals_row(last, 0)[i];

		if (raw->since_ns != 0 && !raw->from_device && raw_count_continues(raw, before) &&
		    raw->missed_ns == before->missed_ns)
			return true;
	}
	return false;
}

/* The time that was missed lies in the gap, and not in the first interval after it. */
static void leave_out_gap(const struct totals *now, struct totals *last)
{
	for (size_t i = 0; i < now->profile->events.count; i++)
		totals_row(last, 0)[i].missed_ns = totals_row(now, 0)[i].missed_ns;
}

/* Returns whether any series has gone on. */
static bool restore_series(struct counter_recorder *counters, const struct selection *all,
                           const struct hashmap *handed, bool is_gap)
{
	_cleanup_(totals_deinit) struct totals now = {};
	bool goes_on = false;

	for (size_t i = 0; i < all->count; i++) {
		const struct series *series = all->series[i];
		const struct handed_series *saved =
			hashmap_get(handed, series->cgroup_id, hash_of(series->profile->key));
		struct recorded_series *recorded =
			saved ? hashmap_ensure(&counters->series, series->serial, 0) : NULL;

		if (!recorded || restore_totals(saved->totals, series->profile, recorded) < 0 ||
		    series_collect(series, &counters->counting->cpus, false, &now) < 0)
			continue;
		recorded->ended &= series_is_gone(series);
		if (is_gap)
			leave_out_gap(&now, &recorded->totals);
		goes_on |= !recorded->ended && has_gone_on(&now, &recorded->totals);
	}
	return goes_on;
}

uint64_t counter_handover_restore(struct counter_recorder *counters)
{
	struct fd_store *store = counters->counting->host.store;
	_cleanup_(hashmap_deinit) struct hashmap handed = HASHMAP_OF(struct handed_series);
	_cleanup_(selection_deinit) struct selection all = {};
	_cleanup_(saved_file_deinit) struct saved_file file = SAVED_FILE_EMPTY;
	_cleanup_free_ char *bytes = NULL;
	size_t size = 0;

	if (saved_file_take(&file, store, STORE_NAME) < 0)
		return 0;
	/* If this daemon is killed, the next must not record the same counts again. */
	fd_store_remove(store, STORE_NAME);
	if (saved_file_read(&file, &bytes, &size) < 0 || size == 0)
		return 0;

	struct deserializer in = { (uint8_t *)bytes, (uint8_t *)bytes + size, false };
	const uint64_t version = deserialize_number(&in);
	const uint64_t tick_ns = deserialize_number(&in);

	while (version == FORMAT_VERSION && in.next < in.end && !in.failed) {
		const uint64_t id = deserialize_number(&in);
		struct handed_series *series =
			hashmap_ensure(&handed, id, hash_of(deserialize_string(&in)));

		if (!series)
			return 0;
		series->totals = deserialize_bytes(&in);
	}
	if (in.failed || counting_select(counters->counting, NULL, NULL, &all) < 0 ||
	    counting_refresh(counters->counting, &all) < 0)
		return 0;
	if (restore_series(counters, &all, &handed, false))
		return tick_ns;
	restore_series(counters, &all, &handed, true);
	return 0;
}
