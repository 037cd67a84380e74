#include "daemon/count/persist.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/error.h"

#include <malloc.h>

#define PERIOD_MIN_NS (10 * NS_PER_S)
#define PERIOD_MAX_NS (300 * NS_PER_S)

enum {
	/*
	 * Checkpoints take at most one part in this many of a CPU. The first is for those that
	 * follow a change, and the second for the periodic ones.
	 */
	CHANGE_DUTY = 50,
	IDLE_DUTY = 4000,
	/*
	 * A new checkpoint is written once the updates exceed both this many bytes and the
	 * checkpoint's own size.
	 */
	UPDATES_SIZE_MIN = 1024 * 1024,
	/* After a checkpoint of this many bytes, the memory in which it was built is given back. */
	TRIM_SIZE_MIN = 512 * 1024,
};

int persist_init(struct persist *persist, struct registry *registry, struct backend *shared,
                 struct pmud_error *error)
{
	persist->registry = registry;
	persist->shared = shared;
	persist->restoring = true;
	persist->due_ns = clock_now_ns(CLOCK_MONOTONIC) + PERIOD_MIN_NS;
	return checkpoint_init(&persist->checkpoint, shared->host->store, &persist->image, error);
}

void persist_deinit(struct persist *persist)
{
	saved_set_deinit(&persist->saved);
	checkpoint_image_deinit(&persist->image);
	checkpoint_deinit(&persist->checkpoint);
}

static bool is_shared(const struct persist *persist, const struct series *series)
{
	return series->meter && series->meter->backend == persist->shared;
}

static uint64_t hash_totals(const struct series *series, const struct totals *totals)
{
	uint64_t hash = 1 + series->gone_ns + series->read_per_cpu;

	for (size_t i = 0; i < totals->profile->events.count; i++) {
		const struct raw_count *sum = &totals_row(totals, 0)[i];

		hash += sum->value + sum->counts.enabled_ns + sum->missed_ns + sum->since_ns;
	}
	return hash;
}

struct record_builder {
	struct series_writer writer;
	struct totals all;
	struct totals busy;
};

static void record_builder_deinit(struct record_builder *builder)
{
	totals_deinit(&builder->all);
	totals_deinit(&builder->busy);
}

static void save_series(const struct persist *persist, struct record_builder *builder,
                        struct series *series, bool per_cpu)
{
	const bool shared = is_shared(persist, series);

	/* Only the shared back end leaves out the unused CPUs by itself. */
	builder->all.only_used_cpus = true;
	if (series_collect(series, persist->shared->host->cpus, per_cpu, &builder->all) < 0 ||
	    (!shared && totals_copy(&builder->busy, &builder->all, TOTALS_AFFECTED_CPUS) < 0)) {
		builder->writer.out->failed = true;
		return;
	}
	series_writer_add(&builder->writer, series, shared ? &builder->all : &builder->busy,
	                  shared);
	series->saved_hash = hash_totals(series, &builder->all);
}

static int write_checkpoint(struct persist *persist)
{
	_cleanup_(buffer_deinit) struct buffer record = {};
	_cleanup_(buffer_deinit) struct buffer hook = {};
	_cleanup_(record_builder_deinit) struct record_builder builder = { .writer.out = &record };
	struct series *series = NULL;

	serialize_number(&record, clock_now_ns(CLOCK_MONOTONIC));
	TAILQ_FOREACH(series, &persist->registry->gone, link)
		save_series(persist, &builder, series, true);
	TAILQ_FOREACH(series, &persist->registry->live, link)
		save_series(persist, &builder, series, true);
	series_writer_finish(&builder.writer);

	persist->shared->ops->save(persist->shared, &hook);
	serialize_bytes(&record, buffer_text(&hook), hook.length);
	return hook.failed ? -ENOMEM : checkpoint_write(&persist->checkpoint, &record);
}

void persist_save(struct persist *persist)
{
	const uint64_t started_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

	/* The series that have yet to be restored would be left out. */
	if (persist->restoring)
		return;

	const int r = checkpoint_enabled(&persist->checkpoint) ? write_checkpoint(persist) : 0;

	if (persist->checkpoint.base_size >= TRIM_SIZE_MIN)
		malloc_trim(0);
	persist->allowed_ns = clock_now_ns(CLOCK_MONOTONIC) +
	                      (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * CHANGE_DUTY;
	persist->registry->changed = r < 0;
	if (r < 0)
		log_warning("cannot save the state: %s; a restart may lose counts", strerror(-r));
	else
		persist->shared->ops->commit(persist->shared);
}

bool persist_maintain(struct persist *persist)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (checkpoint_enabled(&persist->checkpoint) && now_ns >= persist->due_ns)
		return true;
	if (now_ns >= persist->allowed_ns &&
	    (persist->registry->changed || persist->shared->ops->needs_save(persist->shared)))
		persist_save(persist);
	return false;
}

void persist_reschedule(struct persist *persist, uint64_t cost_ns)
{
	persist->due_ns = clock_now_ns(CLOCK_MONOTONIC) +
	                  MIN(MAX(cost_ns * IDLE_DUTY, PERIOD_MIN_NS), PERIOD_MAX_NS);
}

/*
 * An unscaled count from the hook's map is the same whichever daemon reads the map, and whenever.
 */
static bool is_reproducible(const struct persist *persist, const struct series *series,
                            const struct totals *totals)
{
	for (size_t i = 0; i < totals->profile->events.count; i++)
		if (totals_row(totals, 0)[i].value != totals_row(totals, 0)[i].counts.raw)
			return false;
	return is_shared(persist, series) && series->saved_hash != 0 && !series->stats;
}

void persist_append_changes(struct persist *persist, const struct selection *selection)
{
	struct checkpoint *checkpoint = &persist->checkpoint;
	_cleanup_(buffer_deinit) struct buffer record = {};
	_cleanup_(record_builder_deinit) struct record_builder builder = { .writer.out = &record };

	if (!checkpoint_enabled(checkpoint))
		return;
	if (checkpoint->size - checkpoint->base_size >
	    MAX(checkpoint->base_size, UPDATES_SIZE_MIN)) {
		persist_save(persist);
		return;
	}

	for (size_t i = 0; i < selection->count; i++) {
		struct series *series = selection->series[i];

		if (is_shared(persist, series) && series->saved_hash != 0 && !series->stats &&
		    persist->shared->ops->is_exact(persist->shared))
			continue;
		if (series_collect(series, persist->shared->host->cpus, false, &builder.all) < 0 ||
		    (hash_totals(series, &builder.all) != series->saved_hash &&
		     !is_reproducible(persist, series, &builder.all)))
			save_series(persist, &builder, series,
			            series->read_per_cpu || !is_shared(persist, series));
	}

	const bool any = record.length > 0 || record.failed;

	series_writer_finish(&builder.writer);
	if (any && checkpoint_append(checkpoint, &record) < 0)
		persist_save(persist);
}

int persist_begin_restore(struct persist *persist, const struct plan *plan)
{
	const struct log_fields dropped = { .message_id = LOG_ID_STATE_DROPPED };
	struct pmud_error error;

	if (persist->image.count == 0)
		return 0;
	errno = 0;

	struct deserializer *base = &persist->image.records[0];
	const uint64_t saved_ns = deserialize_number(base);

	saved_set_read(&persist->saved, base, plan, false);

	struct deserializer hook = deserialize_bytes(base);
	bool damaged = base->failed;

	for (size_t i = 1; i < persist->image.count && !damaged; i++) {
		saved_set_read(&persist->saved, &persist->image.records[i], plan, true);
		damaged = persist->image.records[i].failed;
	}
	if (damaged && errno == ENOMEM)
		return -ENOMEM;
	if (damaged) {
		log_with(LOG_WARNING, &dropped,
		         "dropping the saved state, because it makes no sense; all totals begin "
		         "again");
		saved_set_deinit(&persist->saved);
		return 0;
	}
	if (hook.next == hook.end)
		return 0;

	persist->resuming = true;

	const int r = persist->shared->ops->adopt(persist->shared, &hook, saved_ns, &error);

	persist->resuming = false;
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

/*
 * The saved snapshots of the hook's map are of the same moment as the checkpoint, so the meter
 * continues from the checkpoint. A later update only sets a floor for its values.
 */
static int resume_in_hook(struct saved_series *saved, struct series *series,
                          struct backend *backend, uint64_t created_ns)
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

int persist_attach(struct persist *persist, struct series *series, struct backend *backend,
                   uint64_t created_ns)
{
	struct saved_series *saved =
		saved_set_find(&persist->saved, series->cgroup_id, series->profile);

	if (!saved || saved->claimed) {
		/*
		 * While the counts from the downtime are read from the hook, only a series that was
		 * being counted then may begin.
		 */
		if (persist->resuming && created_ns == 0)
			return -EAGAIN;
		return series_attach(series, backend, created_ns, NULL);
	}

	const uint64_t gap_ns = clock_now_ns(CLOCK_MONOTONIC) - saved->refreshed_ns;
	const struct resume_point from = { saved_series_latest(saved), gap_ns };
	const int r = persist->resuming ? resume_in_hook(saved, series, backend, created_ns)
	                                : series_attach(series, backend, 0, &from);

	series->from_creation = saved->from_creation;
	if (series->stats && saved->stats) {
		*series->stats = *saved->stats;
		cgroup_stats_set_profile(&series->stats, series->profile, 0);
	}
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

static int restore_gone(struct persist *persist, struct saved_series *saved, bool awaits_name,
                        uint64_t now_ns)
{
	const struct cgroup_identity identity = { saved->path, saved->cgroup_id, 0 };
	_cleanup_(totals_deinit) struct totals totals = {};
	_cleanup_(series_freep) struct series *series = NULL;

	if (totals_copy(&totals, saved_series_latest(saved), TOTALS_AFFECTED_CPUS) < 0 ||
	    series_new(totals.profile, &identity, &series) < 0)
		return -ENOMEM;
	if (saved->gone_ns == 0)
		add_gap(&totals, now_ns - saved->refreshed_ns);
	if (totals_pack(&series->final, &totals, TOTALS_AFFECTED_CPUS,
	                persist->shared->host->per_cpu_budget) < 0)
		return -ENOMEM;
	series->from_creation = saved->from_creation;
	series->awaits_name = awaits_name;
	series->refreshed_ns = saved->refreshed_ns;
	series->gone_ns = saved->gone_ns != 0 ? saved->gone_ns : now_ns;
	if (series->stats && saved->stats)
		*series->stats = *saved->stats;
	saved->claimed = true;
	return registry_add(persist->registry, TAKE(series));
}

/*
 * If the check fails, the cgroup is assumed to exist, so that a reading never wrongly reports it as
 * gone.
 */
static bool has_ended(const struct saved_series *saved, const struct cgroupfs *hierarchy)
{
	uint64_t id = 0;

	if (saved->gone_ns != 0 || saved->cgroup_id == SERIES_DEVICE_ID)
		return true;

	const int r = cgroupfs_get_id(hierarchy, saved->path, &id);

	return r == -ENOENT || (r == 0 && id != saved->cgroup_id);
}

/*
 * Restores as gone the unclaimed saved series whose cgroup or device has ended. had_ended selects
 * those that had already ended at the save, or else the others. Sets *awaited if the cgroup of one
 * still exists.
 */
static int restore_unclaimed(struct persist *persist, bool had_ended, bool *awaited)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (size_t i = 0; i < persist->saved.count; i++) {
		struct saved_series *saved = persist->saved.items[i];

		if (saved->claimed || (saved->gone_ns != 0) != had_ended)
			continue;

		const uint32_t match =
			match_cgroup(&saved_series_latest(saved)->profile->match, saved->path);

		if (!(match & (PATTERN_MATCHES | PATTERN_AWAITS_NAME)))
			continue;
		if (!has_ended(saved, persist->shared->host->hierarchy))
			*awaited = true;
		else if (restore_gone(persist, saved, match & PATTERN_AWAITS_NAME, now_ns) < 0)
			return -ENOMEM;
	}
	return 0;
}

int persist_finish_restore(struct persist *persist)
{
	struct series_list *gone = &persist->registry->gone;
	struct series_list newer = TAILQ_HEAD_INITIALIZER(newer);
	bool awaited = false;

	/*
	 * The list is oldest first, and those whose end the adopted hook has just reported are the
	 * newest.
	 */
	TAILQ_CONCAT(&newer, gone, link);

	int r = restore_unclaimed(persist, true, &awaited);

	if (r >= 0)
		r = restore_unclaimed(persist, false, &awaited);
	TAILQ_CONCAT(gone, &newer, link);

	if (!awaited)
		persist_forget_saved(persist);
	checkpoint_image_deinit(&persist->image);
	persist->restoring = r < 0;
	return r;
}

void persist_forget_saved(struct persist *persist)
{
	saved_set_deinit(&persist->saved);
}
