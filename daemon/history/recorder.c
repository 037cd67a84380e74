#include "daemon/history/recorder.h"

#include "daemon/history/counter-handover.h"
#include "daemon/history/described-cgroups.h"
#include "daemon/history/store-reader.h"
#include "daemon/history/store-status.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/loop.h"

#include <fcntl.h>

struct added_source {
	recorder_source record;
	void *userdata;
};

struct recorder {
	const struct configuration *configuration;
	struct counting *counting;
	char *directory;
	/* CLOCK_REALTIME. */
	uint64_t created_ns;
	bool has_applied;
	bool is_on;
	uint64_t interval_ns;
	struct event *timer;
	/* For the devices and files that are read in the background before a tick. */
	struct refresh_request refresh;
	/* The same before a preview, and when the last such read that has ended began. */
	struct refresh_request preview_refresh;
	uint64_t preview_began_ns;
	uint64_t preview_fresh_ns;

	struct counter_recorder counters;
	struct added_source *sources;
	size_t n_sources;
	struct described_cgroups described;
	/* What queue.n_losses was when the cgroups were last all due to be described. */
	uint64_t losses_seen;
	struct write_queue queue;

	/* Of the last batch. The next begins where it ends. */
	struct timeline_interval last;
	/* When recording began. The counters' first interval may begin earlier, before a restart.
	 */
	uint64_t started_ns;
	struct history_batch batch;
	struct history_batch preview;
	/* The one of those two that is being filled, or NULL. */
	struct history_batch *filling;
};

DEFINE_CLEANUP(struct recorder *, recorder_free)

/* The process may be preempted between two clocks, so they are read until it has not been. */
static void read_clocks(struct timeline_interval *interval)
{
	uint64_t before_ns = 0;

	do {
		before_ns = clock_now_ns(CLOCK_MONOTONIC);

		const uint64_t realtime_ns = clock_now_ns(CLOCK_REALTIME);

		interval->to_ns = clock_now_ns(CLOCK_MONOTONIC);
		interval->realtime_offset_ns = (int64_t)(realtime_ns - interval->to_ns);
	} while (interval->to_ns - before_ns > 10 * NS_PER_MS);
}

/* Fills the batch with what has happened since the last tick. */
static void record(struct recorder *recorder, enum tick_kind kind, struct history_batch *batch)
{
	batch->interval = recorder->last;
	batch->interval.from_ns = recorder->last.to_ns;
	batch->interval.extra = 0;
	read_clocks(&batch->interval);

	struct recorder_tick tick = { kind, batch->interval.from_ns, batch->interval.to_ns };

	recorder->filling = batch;
	described_cgroups_add_renamed(&recorder->described, batch, kind != TICK_PREVIEW);
	if (counter_recorder_tick(&recorder->counters, recorder, &tick) < 0)
		batch->blocks.failed = true;
	tick.from_ns = MAX(tick.from_ns, recorder->started_ns);
	for (size_t i = 0; i < recorder->n_sources; i++)
		recorder->sources[i].record(recorder->sources[i].userdata, recorder, &tick);
	recorder->filling = NULL;
}

static void notice_losses(struct recorder *recorder)
{
	if (recorder->losses_seen != recorder->queue.n_losses)
		described_cgroups_reset(&recorder->described);
	recorder->losses_seen = recorder->queue.n_losses;
}

static void tick(struct recorder *recorder, enum tick_kind kind)
{
	notice_losses(recorder);
	history_batch_deinit(&recorder->preview);
	record(recorder, kind, &recorder->batch);
	recorder->last = recorder->batch.interval;
	described_cgroups_expire(&recorder->described, recorder->last.to_ns);
	write_queue_add(&recorder->queue, &recorder->batch);
}

/* Ticks come at multiples of the interval by the wall clock, so that steps are round times. */
static void schedule(struct recorder *recorder)
{
	const uint64_t interval_ns = recorder->interval_ns;
	const uint64_t left_ns = interval_ns - clock_now_ns(CLOCK_REALTIME) % interval_ns;

	/* The timer may have fired a moment early. */
	loop_schedule(recorder->timer,
	              left_ns < interval_ns / 100 ? left_ns + interval_ns : left_ns);
}

static void on_refreshed(void *recorder)
{
	tick(recorder, TICK_REGULAR);
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct recorder *recorder = userdata;
	const bool is_late = recorder->refresh.queue;

	schedule(recorder);
	refresh_request_cancel(&recorder->refresh);
	recorder->refresh = (struct refresh_request){ .done = on_refreshed,
		                                      .userdata = recorder,
		                                      .periodic = true };
	if (is_late || !counting_refresh_async(recorder->counting, &recorder->refresh))
		tick(recorder, TICK_REGULAR);
}

int recorder_new(const char *directory, const struct configuration *configuration,
                 struct counting *counting, struct recorder **ret)
{
	_cleanup_(recorder_freep) struct recorder *recorder = calloc(1, sizeof(*recorder));
	_cleanup_free_ char *boot_id = NULL;

	if (!recorder)
		return -ENOMEM;
	recorder->configuration = configuration;
	recorder->counting = counting;
	recorder->directory = directory ? strdup(directory) : NULL;
	recorder->created_ns = clock_now_ns(CLOCK_REALTIME);
	recorder->timer = evtimer_new(counting->host.base, on_timer, recorder);
	described_cgroups_init(&recorder->described, configuration, &counting->hierarchy,
	                       counting->registry.names);

	/* Without the boot's ID, each run counts as a boot, which mixes nothing up. */
	if (file_read_attribute(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &boot_id) < 0)
		boot_id = text_format("%llu", (unsigned long long)recorder->created_ns);
	if (write_queue_init(&recorder->queue, counting->host.base, recorder->directory) < 0 ||
	    !recorder->timer || !boot_id || (directory && !recorder->directory))
		return -ENOMEM;
	snprintf(recorder->last.boot_id, BOOT_ID_SIZE, "%s", boot_id);
	*ret = TAKE(recorder);
	return 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	refresh_request_cancel(&recorder->refresh);
	refresh_request_cancel(&recorder->preview_refresh);
	loop_remove(recorder->timer);
	counter_recorder_deinit(&recorder->counters);
	described_cgroups_deinit(&recorder->described);
	write_queue_deinit(&recorder->queue);
	history_batch_deinit(&recorder->batch);
	history_batch_deinit(&recorder->preview);
	free(recorder->sources);
	free(recorder->directory);
	free(recorder);
}

int recorder_add_source(struct recorder *recorder, recorder_source source, void *userdata)
{
	struct added_source *added = ARRAY_APPEND(recorder->sources, recorder->n_sources);

	if (!added)
		return -ENOMEM;
	*added = (struct added_source){ source, userdata };
	return 0;
}

static void turn_on(struct recorder *recorder)
{
	const bool is_start = !recorder->has_applied;

	counter_recorder_start(&recorder->counters, recorder->counting, recorder->timer);

	const uint64_t resumed_ns = is_start ? counter_handover_restore(&recorder->counters) : 0;

	/*
	 * If counting has gone on, any other series has begun during the restart. If this fails for
	 * lack of memory, a series' first interval is partial.
	 */
	if (resumed_ns == 0)
		counter_recorder_take_totals(&recorder->counters,
		                             is_start ? recorder->created_ns : UINT64_MAX);
	read_clocks(&recorder->last);
	recorder->started_ns = recorder->last.to_ns;
	if (resumed_ns > 0)
		recorder->last.to_ns = MIN(resumed_ns, recorder->started_ns);
	recorder->last.extra = 0;
	recorder->is_on = true;
}

static void turn_off(struct recorder *recorder)
{
	recorder->is_on = false;
	event_del(recorder->timer);
	refresh_request_cancel(&recorder->refresh);
	counter_recorder_deinit(&recorder->counters);
	history_batch_deinit(&recorder->preview);
	write_queue_close(&recorder->queue);
}

void recorder_apply(struct recorder *recorder)
{
	const struct settings *settings = &recorder->configuration->settings;
	const bool wanted = recorder->directory && settings->retention_ns > 0;

	if (wanted && !recorder->is_on)
		turn_on(recorder);
	if (!wanted && recorder->is_on)
		turn_off(recorder);
	recorder->has_applied = true;
	if (!wanted)
		return;

	recorder->interval_ns = settings->record_interval_ns;
	recorder->queue.limits =
		(struct history_limits){ settings->retention_ns, settings->disk_max };
	described_cgroups_reset(&recorder->described);
	schedule(recorder);

	/* An empty batch has the store opened, and the limits applied, without waiting for a tick.
	 */
	recorder_begin_extra(recorder);
	recorder_commit_extra(recorder);
}

void recorder_flush(struct recorder *recorder)
{
	if (recorder->is_on)
		tick(recorder, TICK_REGULAR);
}

void recorder_stop(struct recorder *recorder)
{
	if (recorder->is_on) {
		tick(recorder, TICK_LAST);
		counter_handover_save(&recorder->counters, recorder->last.to_ns);
		turn_off(recorder);
	}
	write_queue_drain(&recorder->queue);
}

bool recorder_is_on(const struct recorder *recorder)
{
	return recorder->is_on;
}

void recorder_add_cgroup(struct recorder *recorder, uint64_t id, const char *path)
{
	struct history_batch *batch = recorder->filling;

	if (batch == &recorder->batch)
		described_cgroups_add(&recorder->described, batch, id, path);
	else if (batch && (!recorder_is_writing(recorder) ||
	                   described_cgroups_lacks(&recorder->described, batch, id)))
		described_cgroups_show(&recorder->described, batch, id, path);
}

void recorder_add_block(struct recorder *recorder, const struct history_block *block)
{
	if (recorder->filling)
		history_batch_add_block(recorder->filling, block);
}

void recorder_begin_extra(struct recorder *recorder)
{
	if (!recorder->is_on)
		return;
	notice_losses(recorder);
	recorder->last.from_ns = recorder->last.to_ns;
	recorder->last.extra++;
	recorder->batch.interval = recorder->last;
	recorder->filling = &recorder->batch;
}

void recorder_commit_extra(struct recorder *recorder)
{
	if (TAKE(recorder->filling))
		write_queue_add(&recorder->queue, &recorder->batch);
}

uint64_t recorder_losses(const struct recorder *recorder)
{
	return recorder->queue.n_losses;
}

bool recorder_is_writing(const struct recorder *recorder)
{
	return recorder->is_on && !recorder->queue.hangs && recorder->queue.report.result == 0;
}

void recorder_init_batch(const struct recorder *recorder, struct history_batch *ret)
{
	*ret = (struct history_batch){ .interval = recorder->last };
	read_clocks(&ret->interval);
	ret->interval.from_ns = ret->interval.to_ns;
	ret->interval.extra = UINT32_MAX;
}

void recorder_describe_cgroup(const struct recorder *recorder, struct history_batch *batch,
                              uint64_t id, const char *path)
{
	described_cgroups_show(&recorder->described, batch, id, path);
}

bool recorder_needs_preview(const struct recorder *recorder, uint64_t date_ns)
{
	const int64_t now_ns = (int64_t)clock_now_ns(CLOCK_REALTIME);
	const int64_t age_ns = (int64_t)(clock_now_ns(CLOCK_MONOTONIC) - recorder->last.to_ns);

	return recorder->is_on && (int64_t)date_ns > now_ns - age_ns;
}

static void on_preview_refreshed(void *userdata)
{
	struct recorder *recorder = userdata;

	recorder->preview_fresh_ns = recorder->preview_began_ns;
}

bool recorder_prepare_preview(struct recorder *recorder, uint64_t since_ns)
{
	struct refresh_request *request = &recorder->preview_refresh;

	if (recorder->preview_fresh_ns < since_ns && !request->queue) {
		recorder->preview_began_ns = clock_now_ns(CLOCK_MONOTONIC);
		*request = (struct refresh_request){ .done = on_preview_refreshed,
			                             .userdata = recorder };
		if (!counting_refresh_async(recorder->counting, request))
			on_preview_refreshed(recorder);
	}
	return recorder->preview_fresh_ns >= since_ns;
}

void recorder_preview(struct recorder *recorder)
{
	if (!recorder->is_on)
		return;
	notice_losses(recorder);
	history_batch_deinit(&recorder->preview);
	recorder->preview = (struct history_batch){};
	record(recorder, TICK_PREVIEW, &recorder->preview);
}

/* Why nothing is recorded. */
static const char *explain_off(const struct recorder *recorder)
{
	return recorder->directory ? "pmud.conf has Retention=0"
	                           : "pmud was started without --state or $STATE_DIRECTORY";
}

int recorder_open_history(const struct recorder *recorder, struct history_db **ret,
                          struct pmud_error *error)
{
	const struct history_batch *preview = &recorder->preview;
	const bool has_preview =
		preview->blocks.length > 0 && !preview->blocks.failed && !preview->cgroups.failed;

	if (!recorder->is_on)
		return error_set(error, -ENODATA, "no history is kept: %s", explain_off(recorder));
	return store_reader_open(&recorder->queue, &recorder->last, has_preview ? preview : NULL,
	                         ret, error);
}

void recorder_report_damage(const struct recorder *recorder, const struct history_db *db)
{
	if (db->corrupt)
		recorder->queue.flags->met_damage = true;
}

void recorder_write_status(const struct recorder *recorder, struct buffer *out,
                           struct diagnostics *problems)
{
	if (recorder->is_on)
		store_status_write(&recorder->queue, recorder->interval_ns, out, problems);
	else
		store_status_write_off(explain_off(recorder), out);
}
