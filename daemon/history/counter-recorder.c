#include "daemon/history/counter-recorder.h"

#include "daemon/history/counter-difference.h"
#include "lib/base/array.h"
#include "lib/event/syntax.h"
#include "lib/history/counter-builder.h"

enum {
	DROPPED_MAX = 8192
};

/* The key is the profile's address. Its series mostly have equal statuses, which take long to word.
 */
struct encoded_profile {
	struct hash_key key;
	uint32_t layout;
	uint32_t status;
	/* The differences that status was made from, or NULL. */
	struct counter_difference *last;
};

struct tick_encoder {
	struct counter_recorder *counters;
	struct recorder *recorder;
	bool is_preview;
	struct counter_builder builder;
	struct hashmap profiles;
	struct totals now;
	struct buffer text;
};

static void tick_encoder_deinit(struct tick_encoder *encoder)
{
	for (size_t i = 0; i < encoder->profiles.count; i++)
		free(((struct encoded_profile *)hashmap_at(&encoder->profiles, i))->last);
	hashmap_deinit(&encoder->profiles);
	counter_builder_deinit(&encoder->builder);
	totals_deinit(&encoder->now);
	buffer_deinit(&encoder->text);
}

static void forget(struct counter_recorder *counters, uint64_t serial)
{
	struct recorded_series *recorded = hashmap_get(&counters->series, serial, 0);

	if (!recorded)
		return;
	totals_deinit(&recorded->totals);
	wait_totals_free(recorded->waits);
	hashmap_remove(&counters->series, serial, 0);
}

static void forget_dropped(struct counter_recorder *counters)
{
	for (size_t i = 0; i < counters->n_dropped; i++) {
		forget(counters, counters->dropped[i]->serial);
		series_free(counters->dropped[i]);
	}
	free(TAKE(counters->dropped));
	counters->n_dropped = 0;
}

static int keep_copy(struct counter_recorder *counters, const struct series *series)
{
	const struct cgroup_identity identity = { series->path, series->cgroup_id, 0 };
	_cleanup_(series_freep) struct series *copy = NULL;

	if (series_new(series->profile, &identity, &copy) < 0 ||
	    series_collect(series, &counters->counting->cpus, false, &copy->final) < 0 ||
	    wait_totals_copy(&copy->final_waits, series_waits(series)) < 0)
		return -ENOMEM;
	copy->serial = series->serial;
	copy->from_creation = series->from_creation;

	struct series **slot = ARRAY_APPEND(counters->dropped, counters->n_dropped);

	if (!slot)
		return -ENOMEM;
	*slot = TAKE(copy);
	if (counters->n_dropped == DROPPED_MAX)
		event_active(counters->hurry, EV_TIMEOUT, 0);
	return 0;
}

/* KeepGone= may be shorter than an interval, and many cgroups may end in one. */
static void on_drop(void *userdata, const struct series *series)
{
	struct counter_recorder *counters = userdata;
	const struct recorded_series *recorded = hashmap_get(&counters->series, series->serial, 0);

	if (!series_is_gone(series) || series->profile->live || series->awaits_name ||
	    (recorded && recorded->ended) || keep_copy(counters, series) < 0)
		forget(counters, series->serial);
}

void counter_recorder_start(struct counter_recorder *counters, struct counting *counting,
                            struct event *hurry)
{
	*counters = (struct counter_recorder){ counting, HASHMAP_OF(struct recorded_series),
		                               .hurry = hurry };
	counting->registry.before_drop = on_drop;
	counting->registry.userdata = counters;
}

void counter_recorder_deinit(struct counter_recorder *counters)
{
	if (counters->counting)
		counters->counting->registry.before_drop = NULL;
	forget_dropped(counters);
	while (counters->series.count > 0)
		forget(counters, ((struct hash_key *)hashmap_at(&counters->series, 0))->a);
	hashmap_deinit(&counters->series);
}

static bool is_fresh(const struct totals *totals, uint64_t fresh_ns)
{
	for (size_t i = 0; i < totals->profile->events.count; i++) {
		const struct raw_count *raw = &totals_row(totals, 0)[i];

		if (raw->from_device || (raw->since_ns != 0 && raw->since_ns < fresh_ns))
			return false;
	}
	return true;
}

int counter_recorder_take_totals(struct counter_recorder *counters, uint64_t fresh_ns)
{
	_cleanup_(selection_deinit) struct selection all = {};
	int r = counting_select(counters->counting, NULL, NULL, &all);

	if (r >= 0)
		r = counting_refresh(counters->counting, &all);
	for (size_t i = 0; r >= 0 && i < all.count; i++) {
		const struct series *series = all.series[i];

		if (hashmap_get(&counters->series, series->serial, 0))
			continue;

		struct recorded_series *recorded =
			hashmap_ensure(&counters->series, series->serial, 0);

		r = recorded ? series_collect(series, &counters->counting->cpus, false,
		                              &recorded->totals)
		             : -ENOMEM;
		if (r < 0)
			break;
		recorded->from_start = is_fresh(&recorded->totals, fresh_ns);
		recorded->ended = series_is_gone(series) && !recorded->from_start;
		if (recorded->from_start)
			totals_deinit(&recorded->totals);
		else
			r = wait_totals_copy(&recorded->waits, series_waits(series));
	}
	return r;
}

/* Finds the numbers of the row's layout and status. */
static int encode_texts(struct tick_encoder *encoder, const struct profile *profile,
                        const struct counter_difference *differences, struct series_row *row)
{
	struct encoded_profile *encoded = hashmap_ensure(&encoder->profiles, (uintptr_t)profile, 0);
	struct buffer *text = &encoder->text;
	const size_t count = profile->events.count;
	bool same_status = encoded && encoded->last;

	if (!encoded)
		return -ENOMEM;
	if (!encoded->last) {
		encoded->last = calloc(count + 1, sizeof(*encoded->last));
		buffer_clear(text);
		counter_layout_encode(profile, text);
		if (!encoded->last || text->failed)
			return -ENOMEM;
		encoded->layout =
			counter_builder_add_text(&encoder->builder, cursor_of_buffer(text));
	}

	for (size_t i = 0; same_status && i < count; i++)
		same_status = counter_difference_same_status(&differences[i], &encoded->last[i]);
	if (!same_status) {
		buffer_clear(text);
		for (size_t i = 0; i < count; i++)
			counter_difference_put_status(&differences[i], &profile->events.events[i],
			                              text);
		if (text->failed)
			return -ENOMEM;
		encoded->status =
			counter_builder_add_text(&encoder->builder, cursor_of_buffer(text));
		memcpy(encoded->last, differences, count * sizeof(*differences));
	}
	row->layout = encoded->layout;
	row->status = encoded->status;
	return 0;
}

/* The neighbour need not be counted, so its names are kept with the wait. */
static int add_wait(struct tick_encoder *encoder, const struct series_row *row,
                    const struct wait_row *wait)
{
	const struct name_table *table = encoder->counters->counting->registry.names;
	const struct container_names *names =
		wait->cgroup ? name_table_find(table, wait->cgroup) : NULL;
	struct buffer *behind = &encoder->text;

	buffer_clear(behind);
	buffer_puts(behind, wait->cgroup ?: "");
	if (container_names_any(names)) {
		buffer_putc(behind, '\n');
		container_names_encode(behind, names);
	}
	counter_builder_add_wait(&encoder->builder, row, wait->cause, buffer_text(behind),
	                         wait->ns);
	return buffer_status(behind);
}

static int add_row(struct tick_encoder *encoder, const struct series *series,
                   const struct recorded_series *before)
{
	const struct profile *profile = encoder->now.profile;
	struct counter_difference differences[SYNTAX_EVENTS_MAX];
	uint64_t fields[SYNTAX_EVENTS_MAX * N_COUNTER_FIELDS];
	struct wait_row waits[WAIT_ROWS_MAX];
	struct series_row row = {
		.cgroup = profile->device ? history_device_id(profile->device) : series->cgroup_id,
		.fields = fields,
		.n_events = profile->events.count,
		.gone = series_is_gone(series),
	};

	for (size_t i = 0; i < row.n_events; i++)
		counter_difference_init(&differences[i], &encoder->now, i, &before->totals,
		                        series->from_creation || before->from_start,
		                        fields + i * N_COUNTER_FIELDS);
	if (encode_texts(encoder, profile, differences, &row) < 0)
		return -ENOMEM;

	recorder_add_cgroup(encoder->recorder, row.cgroup,
	                    profile->device ? profile->device : series->path);
	counter_builder_add_row(&encoder->builder, &row);

	const size_t n_waits = wait_totals_since(series_waits(series), before->waits, waits);

	for (size_t i = 0; i < n_waits; i++)
		if (add_wait(encoder, &row, &waits[i]) < 0)
			return -ENOMEM;
	return 0;
}

static int add_series(struct tick_encoder *encoder, const struct series *series)
{
	struct counter_recorder *counters = encoder->counters;

	if (series->profile->live || series->profile->events.count == 0)
		return 0;

	struct recorded_series *recorded = hashmap_ensure(&counters->series, series->serial, 0);

	if (!recorded)
		return -ENOMEM;
	if (recorded->ended)
		return 0;

	int r = series_collect(series, &counters->counting->cpus, false, &encoder->now);

	if (r >= 0)
		r = add_row(encoder, series, recorded);
	if (r < 0 || encoder->is_preview)
		return r;

	/* The memory of the old totals is used again for the next series. */
	const struct totals spare = recorded->totals;

	recorded->totals = encoder->now;
	encoder->now = spare;
	recorded->ended = series_is_gone(series);
	return wait_totals_copy(&recorded->waits, series_waits(series));
}

static int add_block(void *recorder, const struct history_block *block)
{
	recorder_add_block(recorder, block);
	return 0;
}

static int refresh(struct counting *counting, enum tick_kind kind, struct selection *all)
{
	/* The last tick has the very totals that were saved, from which the next daemon goes on. */
	if (kind == TICK_LAST && checkpoint_enabled(&counting->persist.checkpoint))
		return registry_select(&counting->registry, NULL, NULL, all);

	int r = counting_select(counting, NULL, NULL, all);

	if (r >= 0)
		r = kind == TICK_REGULAR ? counting_refresh_periodic(counting, all)
		                         : counting_refresh(counting, all);
	counting_refresh_waits(counting);
	return r;
}

int counter_recorder_tick(struct counter_recorder *counters, struct recorder *recorder,
                          const struct recorder_tick *tick)
{
	_cleanup_(selection_deinit) struct selection all = {};
	_cleanup_(tick_encoder_deinit) struct tick_encoder encoder = {
		counters,
		recorder,
		tick->kind == TICK_PREVIEW,
		.profiles = { .entry_size = sizeof(struct encoded_profile), .min_slots = 16 },
	};
	int r = refresh(counters->counting, tick->kind, &all);
	const struct counter_tick bounds = { tick->from_ns, tick->to_ns,
		                             (uint32_t)cpus_online(&counters->counting->cpus) };

	counter_builder_add_tick(&encoder.builder, &bounds);
	for (size_t i = 0; r >= 0 && i < counters->n_dropped; i++)
		r = add_series(&encoder, counters->dropped[i]);
	for (size_t i = 0; r >= 0 && i < all.count; i++)
		r = add_series(&encoder, all.series[i]);
	if (!encoder.is_preview)
		forget_dropped(counters);
	return r < 0 ? r : counter_builder_finish(&encoder.builder, 0, 0, add_block, recorder);
}
