#include "daemon/count/persist.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/error.h"

#define PERIOD_MIN_NS (10 * NS_PER_S)
#define PERIOD_MAX_NS (300 * NS_PER_S)

enum {
	/* Checkpoints take one part in this many of a CPU: after changes, and with none. */
	CHANGE_DUTY = 50,
	IDLE_DUTY = 4000,
	/* Updates may add this much, or as much as the checkpoint, before it is written anew. */
	UPDATES_SIZE_MIN = 1024 * 1024,
};

int keeper_init(struct keeper *keeper, struct fd_store *store, struct pmud_error *error)
{
	keeper->restoring = true;
	keeper->due_ns = clock_now_ns(CLOCK_MONOTONIC) + PERIOD_MIN_NS;
	return checkpoint_init(&keeper->checkpoint, store, &keeper->image, error);
}

void keeper_deinit(struct keeper *keeper)
{
	saved_set_deinit(&keeper->saved);
	checkpoint_image_deinit(&keeper->image);
	checkpoint_deinit(&keeper->checkpoint);
}

static bool is_shared(const struct keeper *keeper, const struct series *series)
{
	return series->meter && series->meter->backend == keeper->shared;
}

static uint64_t digest_of(const struct series *series, const struct totals *totals)
{
	uint64_t digest = 1 + series->gone_ns;

	for (size_t i = 0; i < totals->profile->events.count; i++) {
		const struct raw_count *sum = &totals_row(totals, 0)[i];

		digest += sum->value + sum->counts.enabled_ns + sum->missed_ns + sum->since_ns;
	}
	return digest;
}

struct saving {
	struct series_writer writer;
	struct totals all;
	struct totals busy;
};

static void saving_deinit(struct saving *saving)
{
	totals_deinit(&saving->all);
	totals_deinit(&saving->busy);
}

static void save_series(const struct keeper *keeper, struct saving *saving, struct series *series)
{
	if (series_collect(series, keeper->cpus, true, &saving->all) < 0 ||
	    totals_copy(&saving->busy, &saving->all, true) < 0) {
		saving->writer.out->failed = true;
		return;
	}
	series_writer_add(&saving->writer, series, &saving->busy, is_shared(keeper, series));
	series->saved_digest = digest_of(series, &saving->all);
}

static int write_checkpoint(struct keeper *keeper)
{
	_cleanup_(buffer_deinit) struct buffer record = {};
	_cleanup_(buffer_deinit) struct buffer hook = {};
	_cleanup_(saving_deinit) struct saving saving = { .writer.out = &record };
	struct series *series = NULL;

	serialize_number(&record, clock_now_ns(CLOCK_MONOTONIC));
	TAILQ_FOREACH(series, &keeper->registry->gone, link)
		save_series(keeper, &saving, series);
	TAILQ_FOREACH(series, &keeper->registry->live, link)
		save_series(keeper, &saving, series);
	series_writer_finish(&saving.writer);

	keeper->shared->ops->save(keeper->shared, &hook);
	serialize_bytes(&record, buffer_text(&hook), hook.length);
	return hook.failed ? -ENOMEM : checkpoint_write(&keeper->checkpoint, &record);
}

void keeper_save(struct keeper *keeper)
{
	const uint64_t started_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

	/* The series that have yet to be restored would be left out. */
	if (keeper->restoring)
		return;

	const int r = checkpoint_enabled(&keeper->checkpoint) ? write_checkpoint(keeper) : 0;

	keeper->allowed_ns = clock_now_ns(CLOCK_MONOTONIC) +
	                     (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * CHANGE_DUTY;
	keeper->registry->changed = r < 0;
	if (r < 0)
		log_warning("cannot save the state: %s; a restart may lose counts", strerror(-r));
	else
		keeper->shared->ops->commit(keeper->shared);
}

bool keeper_maintain(struct keeper *keeper)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (checkpoint_enabled(&keeper->checkpoint) && now_ns >= keeper->due_ns)
		return true;
	if (now_ns >= keeper->allowed_ns &&
	    (keeper->registry->changed || keeper->shared->ops->needs_save(keeper->shared)))
		keeper_save(keeper);
	return false;
}

void keeper_reschedule(struct keeper *keeper, uint64_t cost_ns)
{
	keeper->due_ns = clock_now_ns(CLOCK_MONOTONIC) +
	                 MIN(MAX(cost_ns * IDLE_DUTY, PERIOD_MIN_NS), PERIOD_MAX_NS);
}

/* An exact count in the hook's accounts comes out the same whenever it is drained. */
static bool is_reproducible(const struct keeper *keeper, const struct series *series,
                            const struct totals *totals)
{
	for (size_t i = 0; i < totals->profile->events.count; i++)
		if (totals_row(totals, 0)[i].value != totals_row(totals, 0)[i].counts.raw)
			return false;
	return is_shared(keeper, series) && series->saved_digest != 0;
}

void keeper_note(struct keeper *keeper, const struct selection *selection)
{
	struct checkpoint *checkpoint = &keeper->checkpoint;
	_cleanup_(buffer_deinit) struct buffer record = {};
	_cleanup_(saving_deinit) struct saving saving = { .writer.out = &record };

	if (!checkpoint_enabled(checkpoint))
		return;
	if (checkpoint->size - checkpoint->base_size >
	    MAX(checkpoint->base_size, UPDATES_SIZE_MIN)) {
		keeper_save(keeper);
		return;
	}

	for (size_t i = 0; i < selection->count; i++) {
		struct series *series = selection->series[i];

		if (is_shared(keeper, series) && series->saved_digest != 0 &&
		    keeper->shared->ops->is_exact(keeper->shared))
			continue;
		if (series_collect(series, keeper->cpus, false, &saving.all) < 0 ||
		    (digest_of(series, &saving.all) != series->saved_digest &&
		     !is_reproducible(keeper, series, &saving.all)))
			save_series(keeper, &saving, series);
	}

	const bool any = record.length > 0 || record.failed;

	series_writer_finish(&saving.writer);
	if (any && checkpoint_append(checkpoint, &record) < 0)
		keeper_save(keeper);
}

int keeper_begin_restore(struct keeper *keeper, const struct plan *plan)
{
	const struct log_fields dropped = { .message_id = LOG_ID_STATE_DROPPED };
	struct pmud_error error;

	if (keeper->image.count == 0)
		return 0;
	errno = 0;

	struct deserializer *base = &keeper->image.records[0];
	const uint64_t saved_ns = deserialize_number(base);

	saved_set_read(&keeper->saved, base, plan, false);

	struct deserializer hook = deserialize_bytes(base);
	bool damaged = base->failed;

	for (size_t i = 1; i < keeper->image.count && !damaged; i++) {
		saved_set_read(&keeper->saved, &keeper->image.records[i], plan, true);
		damaged = keeper->image.records[i].failed;
	}
	if (damaged && errno == ENOMEM)
		return -ENOMEM;
	if (damaged) {
		log_with(LOG_WARNING, &dropped,
		         "dropping the saved state, because it makes no sense; all totals begin "
		         "again");
		saved_set_deinit(&keeper->saved);
		return 0;
	}
	if (hook.next == hook.end)
		return 0;

	keeper->resuming = true;

	const int r = keeper->shared->ops->adopt(keeper->shared, &hook, saved_ns, &error);

	keeper->resuming = false;
	if (error_is_shortage(r))
		return r;
	if (r < 0)
		log_with(LOG_WARNING, &dropped,
		         "dropping the BPF hook that was left running, because %s; totals go on "
		         "from the last checkpoint, and are partial",
		         error.message);
	return 0;
}

static uint64_t began_ns(const struct totals *totals)
{
	uint64_t since_ns = 0;

	for (size_t i = 0; since_ns == 0 && i < totals->profile->events.count; i++)
		since_ns = totals_row(totals, 0)[i].since_ns;
	return since_ns;
}

/* The hook's accounts fit the checkpoint, so an update can serve only as a floor. */
static int resume(struct saved_series *saved, struct series *series, struct backend *backend,
                  uint64_t created_ns)
{
	const bool checkpointed = saved->checkpointed.profile;

	if (!checkpointed && created_ns == 0)
		return -EAGAIN;
	if (checkpointed && created_ns == 0 && !saved->shared && saved->gone_ns == 0)
		return -EAGAIN;

	const struct resume_point from = { .totals = &saved->checkpointed };
	const int r = checkpointed ? series_attach(series, backend, 0, &from)
	                           : series_attach(series, backend,
	                                           MAX(began_ns(&saved->updated), 1), NULL);

	if (r >= 0) {
		series->floor = saved->updated;
		saved->updated = (struct totals){};
	}
	return r;
}

int keeper_attach(struct keeper *keeper, struct series *series, struct backend *backend,
                  uint64_t created_ns)
{
	struct saved_series *saved =
		saved_set_find(&keeper->saved, series->cgroup_id, series->profile);
	int r = 0;

	/* While the hook's backlog is drained, only those that counted through it may be there. */
	if (!saved || saved->claimed)
		return keeper->resuming && created_ns == 0
		               ? -EAGAIN
		               : series_attach(series, backend, created_ns, NULL);

	if (keeper->resuming) {
		r = resume(saved, series, backend, created_ns);
	} else {
		const struct resume_point from = { saved_series_latest(saved),
			                           clock_now_ns(CLOCK_MONOTONIC) -
			                                   saved->refreshed_ns };

		r = series_attach(series, backend, 0, &from);
	}
	series->born = saved->born;
	saved->claimed = r >= 0;
	return r;
}

static void add_gap(struct totals *totals, uint64_t gap_ns)
{
	for (struct raw_count *raw = totals->raw_counts; raw < totals_row(totals, totals->n_rows);
	     raw++) {
		raw->missed_ns += gap_ns;
		raw->missed_cause = CAUSE_DOWNTIME;
	}
}

static int restore_gone(struct keeper *keeper, struct saved_series *saved, uint64_t now_ns)
{
	const struct cgroup_identity name = { saved->path, saved->cgroup_id, 0 };
	struct totals *totals = saved_series_latest(saved);
	_cleanup_(series_freep) struct series *series = NULL;

	if (series_new(totals->profile, &name, &series) < 0)
		return -ENOMEM;
	if (saved->gone_ns == 0)
		add_gap(totals, now_ns - saved->refreshed_ns);
	series->born = saved->born;
	series->refreshed_ns = saved->refreshed_ns;
	series->gone_ns = saved->gone_ns != 0 ? saved->gone_ns : now_ns;
	series->final = *totals;
	*totals = (struct totals){};
	saved->claimed = true;
	return registry_add(keeper->registry, TAKE(series));
}

/* In doubt it is taken to be there, since a reading must not call it gone. */
static bool has_ended(const struct saved_series *saved, const struct cgroupfs *hierarchy)
{
	uint64_t id = 0;

	if (saved->gone_ns != 0 || saved->cgroup_id == SERIES_DEVICE_ID)
		return true;

	const int r = cgroupfs_get_id(hierarchy, saved->path, &id);

	return r == -ENOENT || (r == 0 && id != saved->cgroup_id);
}

int keeper_finish_restore(struct keeper *keeper, const struct cgroupfs *hierarchy)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct series_list *gone = &keeper->registry->gone;
	struct series_list newer = TAILQ_HEAD_INITIALIZER(newer);
	bool awaited = false;
	int r = 0;

	/* Those that ended while the hook's backlog was drained are the most recent. */
	TAILQ_CONCAT(&newer, gone, link);
	for (size_t pass = 0; pass < 2; pass++) {
		for (size_t i = 0; r >= 0 && i < keeper->saved.count; i++) {
			struct saved_series *saved = keeper->saved.items[i];

			if (saved->claimed || (saved->gone_ns == 0) != (pass == 1))
				continue;
			if (!(match_cgroup(&saved_series_latest(saved)->profile->match,
			                   saved->path) &
			      PATTERN_MATCHES))
				continue;
			if (has_ended(saved, hierarchy))
				r = restore_gone(keeper, saved, now_ns);
			else
				awaited = true;
		}
	}
	TAILQ_CONCAT(gone, &newer, link);

	if (!awaited)
		keeper_forget_saved(keeper);
	checkpoint_image_deinit(&keeper->image);
	keeper->restoring = r < 0;
	return r;
}

void keeper_forget_saved(struct keeper *keeper)
{
	saved_set_deinit(&keeper->saved);
}
