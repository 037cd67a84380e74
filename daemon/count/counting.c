#include "daemon/count/counting.h"

#include "daemon/count/matching.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"

#define CANNOT_RESTORE "out of memory; any saved totals are left for the next start"

/* A cgroup's files go with it, so they are read at least this often for its final totals. */
#define STATS_PERIOD_NS (10 * NS_PER_S)

/*
 * Upkeep is due after the first of these. It follows a client's reading once the second has passed,
 * while the caches are warm, so a client that reads every second causes no other wake-up.
 */
#define UPKEEP_MAX_NS (1200 * NS_PER_MS)
#define UPKEEP_MIN_NS (600 * NS_PER_MS)

enum {
	PREFETCH_AHEAD = 16
};

DEFINE_CLEANUP(struct counting *, counting_free)

static void on_save(struct backend *backend)
{
	persist_save(&backend->host->counting->persist);
}

/*
 * Takes each device's totals, so that its rate metrics start with its first values, and not when a
 * client first asks.
 */
static void on_refreshed(struct backend *backend)
{
	_cleanup_(totals_deinit) struct totals totals = {};
	struct counting *counting = backend->host->counting;

	for (struct series *series = counting->registry.devices; series;
	     series = series->next_in_cgroup)
		if (series->meter->backend == backend && series->profile->n_metrics > 0)
			series_totals(series, &counting->cpus, false, &totals);
}

static void refresh_backend(struct backend *backend, struct meter *const *meters, size_t count,
                            bool periodic)
{
	if (periodic && backend->ops->refresh_quietly)
		backend->ops->refresh_quietly(backend, meters, count);
	else
		backend->ops->refresh(backend, meters, count);
}

static int refresh_selection(struct counting *counting, const struct selection *selection,
                             bool periodic)
{
	_cleanup_free_ struct meter **meters =
		reallocarray(NULL, selection->count + 1, sizeof(struct meter *));
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (!meters)
		return -ENOMEM;

	for (size_t b = 0; b < BACKEND_ID_COUNT; b++) {
		struct backend *backend = counting->backends[b];
		size_t count = 0;

		for (size_t i = 0; backend->n_meters > 0 && i < selection->count; i++) {
			struct series *series = selection->series[i];

			if (i + PREFETCH_AHEAD < selection->count)
				__builtin_prefetch(selection->series[i + PREFETCH_AHEAD]);
			if (series->backend != backend)
				continue;
			meters[count++] = series->meter;
			series->refreshed_ns = now_ns;
		}
		refresh_backend(backend, meters, count, periodic);
	}
	if (counting_reads_files(counting))
		stats_reader_read(&counting->stats_reader, selection);
	return 0;
}

bool counting_reads_files(const struct counting *counting)
{
	for (size_t i = 0; i < counting->plan.count; i++)
		if (cgroup_stats_wanted(counting->plan.items[i].profile) != 0)
			return true;
	return false;
}

/* Reads the files of every cgroup that has such events. Nothing waits for it. */
static void read_all_stats(struct counting *counting)
{
	_cleanup_(selection_deinit) struct selection selection = {};
	struct series *series = NULL;

	counting->stats_read_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (!counting_reads_files(counting))
		return;
	TAILQ_FOREACH(series, &counting->registry.live, link)
		if (series->stats)
			selection_add(&selection, series);
	if (refresh_selection(counting, &selection, true) == 0 &&
	    stats_reader_needs_thread(&selection))
		stats_reader_start(&counting->stats_reader, &selection, NULL);
}

/* Gives a common start to each series whose metrics need one, without waiting for a client. */
static void restart_metrics(struct counting *counting)
{
	_cleanup_(selection_deinit) struct selection selection = {};
	_cleanup_(totals_deinit) struct totals totals = {};
	struct series *series = NULL;

	TAILQ_FOREACH(series, &counting->registry.live, link)
		if (series->profile->n_metrics > 0 && series->profile->device_kind == DEVICE_PERF)
			selection_add(&selection, series);
	if (selection.count == 0 || refresh_selection(counting, &selection, true) < 0)
		return;
	for (size_t i = 0; i < selection.count; i++)
		series_totals(selection.series[i], &counting->cpus, false, &totals);
}

static void on_metrics_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct counting *counting = userdata;

	counting->metrics_restarted_ns = clock_now_ns(CLOCK_MONOTONIC);
	restart_metrics(counting);
}

/* The restart runs at most once a second, since time may be missed again and again. */
static void schedule_metrics_restart(struct counting *counting)
{
	const uint64_t age_ns = clock_now_ns(CLOCK_MONOTONIC) - counting->metrics_restarted_ns;

	if (!evtimer_pending(counting->metrics_timer, NULL))
		loop_schedule(counting->metrics_timer, age_ns < NS_PER_S ? NS_PER_S - age_ns : 1);
}

static void on_time_missed(struct backend *backend)
{
	schedule_metrics_restart(backend->host->counting);
}

static void maintain_backends(struct counting *counting)
{
	counting->budget.fixed = counting->cpus.count * CPU_SENTINEL_SIZE;
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		counting->budget.fixed += counting->backends[i]->reserved_fds;
	fd_budget_update(&counting->budget);
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		if (counting->backends[i]->ops->maintain)
			counting->backends[i]->ops->maintain(counting->backends[i]);
}

static void on_cpus_changed(void *userdata)
{
	maintain_backends(userdata);
	schedule_metrics_restart(userdata);
}

static void catch_up(struct counting *counting)
{
	cpus_check(&counting->cpus);
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		if (counting->backends[i]->ops->sync)
			counting->backends[i]->ops->sync(counting->backends[i]);
	registry_expire(&counting->registry, counting->settings.keep_gone_ns);
	if (counting->short_of_memory)
		matching_scan(counting);
}

static void save_now(struct counting *counting, bool periodic);

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct counting *counting = userdata;

	counting->upkeep_ns = clock_now_ns(CLOCK_MONOTONIC);
	cpus_check(&counting->cpus);
	maintain_backends(counting);
	registry_expire(&counting->registry, counting->settings.keep_gone_ns);
	if (counting->short_of_memory ||
	    (matching_is_over_limit(counting) &&
	     id_map_count(&counting->registry.by_cgroup) < counting->settings.max_cgroups))
		matching_scan(counting);
	if (clock_now_ns(CLOCK_MONOTONIC) - counting->stats_read_ns >= STATS_PERIOD_NS)
		read_all_stats(counting);
	if (persist_maintain(&counting->persist))
		save_now(counting, true);
	if (counting->after_upkeep)
		event_active(counting->after_upkeep, EV_TIMEOUT, 0);
}

static void on_stats_read(const struct backend_host *host, struct refresh_request *request);

int counting_new(struct event_base *base, const struct pmud_encoder *encoder,
                 struct fd_store *store, const struct backend_ops *const *backends,
                 struct counting **ret, struct pmud_error *error)
{
	_cleanup_(counting_freep) struct counting *counting = malloc(sizeof(*counting));

	if (!counting)
		return error_oom(error);
	*counting = (struct counting){
		.hierarchy.fd = -1,
		.settings = settings_default(),
		.planner = { .encoder = encoder, .may_try = true },
		.persist.checkpoint = CHECKPOINT_EMPTY,
	};
	counting->host = (struct backend_host){
		.base = base,
		.sysfs = encoder->sysfs,
		.hierarchy = &counting->hierarchy,
		.settings = &counting->settings,
		.cpus = &counting->cpus,
		.budget = &counting->budget,
		.per_cpu_budget = &counting->per_cpu_budget,
		.store = store,
		.match_path = matching_match_path,
		.cgroup_found = matching_cgroup_found,
		.cgroup_removed = matching_cgroup_removed,
		.follow_devices = matching_follow_devices,
		.save = on_save,
		.time_missed = on_time_missed,
		.refreshed = on_refreshed,
		.counting = counting,
	};
	registry_init(&counting->registry);
	stats_reader_init(&counting->stats_reader, &counting->host, &counting->registry,
	                  on_stats_read);
	counting->metrics_timer = evtimer_new(base, on_metrics_timer, counting);
	if (!counting->metrics_timer ||
	    name_table_new(base, &counting->hierarchy, &counting->registry.names) < 0)
		return error_oom(error);

	int r = cgroupfs_init(&counting->hierarchy, error);

	if (r >= 0)
		r = cpus_init(&counting->cpus, base, encoder->sysfs, on_cpus_changed, counting,
		              error);
	for (size_t i = 0; r >= 0 && i < BACKEND_ID_COUNT; i++)
		r = backend_new(backends[i], &counting->host, &counting->backends[i], error);

	if (r >= 0)
		r = persist_init(&counting->persist, &counting->registry,
		                 counting->backends[BACKEND_ID_SHARED], error);
	if (r < 0)
		return r;

	counting->timer = loop_add(base, -1, EV_PERSIST, UPKEEP_MAX_NS, on_timer, counting);
	if (!counting->timer)
		return error_oom(error);
	maintain_backends(counting);
	*ret = TAKE(counting);
	return 0;
}

void counting_free(struct counting *counting)
{
	if (!counting)
		return;
	loop_remove(counting->timer);
	loop_remove(counting->metrics_timer);
	stats_reader_deinit(&counting->stats_reader);
	persist_deinit(&counting->persist);
	registry_deinit(&counting->registry);
	name_table_free(counting->registry.names);
	plan_deinit(&counting->plan);
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		backend_free(counting->backends[i]);
	cpus_deinit(&counting->cpus);
	cgroupfs_deinit(&counting->hierarchy);
	free(counting);
}

/* profiles is scratch space, with room for every entry of the plan. */
static void move_to_kernel_backend(struct counting *counting, struct profile **profiles)
{
	const size_t count = plan_profiles_of(&counting->plan, BACKEND_KERNEL, profiles);
	struct backend *kernel = counting->backends[BACKEND_ID_KERNEL];

	kernel->ops->prepare(kernel, profiles, count, NULL);
	matching_move_series(counting, kernel);
}

static int prepare_backends(struct counting *counting)
{
	struct plan *plan = &counting->plan;
	_cleanup_free_ struct profile **profiles =
		calloc(plan->count + 1, sizeof(struct profile *));
	struct backend *shared = counting->backends[BACKEND_ID_SHARED];
	struct pmud_error error;

	if (!profiles)
		return -ENOMEM;

	/* A series must leave the shared back end while that still has its events open. */
	move_to_kernel_backend(counting, profiles);
	if (shared->ops->prepare(shared, profiles, plan_profiles_of(plan, BACKEND_SHARED, profiles),
	                         &error) < 0) {
		plan_fall_back(plan, error.message);
		move_to_kernel_backend(counting, profiles);
		shared->ops->prepare(shared, profiles, 0, NULL);
	}
	matching_move_series(counting, shared);
	return 0;
}

int counting_apply(struct counting *counting, const struct settings *settings,
                   struct profile *const *profiles, size_t count, struct pmud_error *error)
{
	_cleanup_(plan_deinit) struct plan plan = {};
	struct persist *persist = &counting->persist;
	struct series *series = NULL;

	/* Cgroups that have just ended get their final totals under the old profiles. */
	catch_up(counting);
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		matching_follow_devices(counting->backends[i]);
	fd_budget_update(&counting->budget);
	planner_run_self_test(&counting->planner);
	if (plan_init(&plan, profiles, count, settings->backend, &counting->planner,
	              counting->backends[BACKEND_ID_SHARED]->ops) < 0)
		return error_oom(error);
	persist_forget_saved(persist);
	plan_keep_logged(&plan, &counting->plan);
	plan_deinit(&counting->plan);
	counting->plan = plan;
	counting->settings = *settings;
	counting->per_cpu_budget.max = settings->per_cpu_memory_max;
	plan = (struct plan){};
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		matching_plan_devices(counting->backends[i], true);

	if (persist->restoring &&
	    (persist_begin_restore(persist, &counting->plan) < 0 || counting->short_of_memory))
		return error_set(error, -ENOMEM, CANNOT_RESTORE);

	/* Series are dropped first, to free their descriptors for the new ones. */
	matching_drop_unmatched(counting, &counting->registry.live);
	matching_drop_unmatched(counting, &counting->registry.gone);

	bool failed = prepare_backends(counting) < 0;

	TAILQ_FOREACH(series, &counting->registry.live, link) {
		struct plan_entry *entry = plan_find(&counting->plan, series->profile->key);

		if (series_set_profile(series, entry->profile) < 0)
			failed = true;
		else
			matching_log_faults(counting, entry, series);
	}
	matching_scan(counting);

	if (persist->restoring &&
	    (failed || counting->short_of_memory || persist_finish_restore(persist) < 0))
		return error_set(error, -ENOMEM, CANNOT_RESTORE);
	if (count == 0)
		name_table_rest(counting->registry.names);
	read_all_stats(counting);
	restart_metrics(counting);
	persist_save(persist);
	if (!failed)
		return 0;
	return error_set(error, -ENOMEM,
	                 "out of memory: some cgroups keep their old events until the next reload");
}

void counting_set_paused(struct counting *counting, bool paused)
{
	if (counting->host.paused == paused)
		return;
	cpus_check(&counting->cpus);
	counting->host.paused = paused;
	counting->planner.held = paused;
	maintain_backends(counting);
	if (!paused)
		restart_metrics(counting);
}

static void save_now(struct counting *counting, bool periodic)
{
	const uint64_t started_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	_cleanup_(selection_deinit) struct selection all = {};

	if (!checkpoint_enabled(&counting->persist.checkpoint))
		return;
	if (counting_select(counting, NULL, NULL, &all) == 0)
		refresh_selection(counting, &all, periodic);
	persist_save(&counting->persist);
	persist_reschedule(&counting->persist, clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns);
}

void counting_save(struct counting *counting)
{
	save_now(counting, false);
}

void counting_report(struct counting *counting, struct backend_health *health,
                     struct diagnostics *diagnostics)
{
	const char *refusal = counting->plan.refusal.message;

	fd_budget_update(&counting->budget);
	if (*refusal != '\0' && counting->settings.backend == BACKEND_SHARED)
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0,
		                "%s; counting with the kernel back end", refusal);
	if (counting->budget.denied > 0)
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0, "%s", counting->budget.shortage);
	if (matching_is_over_limit(counting))
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0, "%s",
		                counting->limit_message.message);
	if (counting->per_cpu_budget.n_refused > 0)
		diagnostics_add(diagnostics, SEVERITY_WARNING, 0,
		                "the counts for each CPU have reached PerCPUMemoryMax=, so some "
		                "cgroups have only their sums, which stay exact");
	if (counting->short_of_memory)
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0,
		                "out of memory: some cgroups are not counted");
	if (counting->planner.self_test == SELFTEST_FAILED)
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0,
		                "hardware events are implausible: " PLANNER_MISCOUNTS);
	if (!cgroupfs_has_host_paths(&counting->hierarchy))
		diagnostics_add(diagnostics, SEVERITY_WARNING, 0,
		                "pmud runs in a private cgroup namespace, so its paths may not be "
		                "the host's; in a container, use --cgroupns=host, or mount the "
		                "host's /sys/fs/cgroup");
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		if (counting->backends[i]->ops->report)
			counting->backends[i]->ops->report(counting->backends[i], health,
			                                   diagnostics);
}

void counting_report_profile(const struct counting *counting, const struct profile *profile,
                             struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		if (counting->backends[i]->ops->report_profile)
			counting->backends[i]->ops->report_profile(counting->backends[i], profile,
			                                           diagnostics);
}

/* The asynchronous back end whose devices the filters may select, or NULL. */
static struct backend *find_async_backend(const struct counting *counting,
                                          const struct pattern *cgroup, const char *profile)
{
	for (size_t i = 0; registry_may_select_devices(cgroup) && i < BACKEND_ID_COUNT; i++) {
		const struct backend_ops *ops = counting->backends[i]->ops;

		if (ops->refresh_async && plan_selects_device(&counting->plan, ops, profile, NULL))
			return counting->backends[i];
	}
	return NULL;
}

bool counting_needs_async_refresh(const struct counting *counting, const struct pattern *cgroup,
                                  const char *profile)
{
	return find_async_backend(counting, cgroup, profile) != NULL;
}

static bool refresh_devices_async(struct counting *counting, struct refresh_request *request)
{
	struct backend *backend = find_async_backend(counting, request->cgroup, request->profile);

	if (!backend || request->without_devices)
		return false;
	matching_follow_devices(backend);
	return backend->ops->refresh_async(backend, request);
}

static void on_stats_read(const struct backend_host *host, struct refresh_request *request)
{
	if (!refresh_devices_async(host->counting, request))
		request->done(request->userdata);
}

static bool refresh_stats_async(struct counting *counting, struct refresh_request *request)
{
	_cleanup_(selection_deinit) struct selection own = {};
	const struct selection *selection = request->selection ? TAKE(request->selection) : &own;

	if (!counting_reads_files(counting) ||
	    (selection == &own &&
	     counting_select(counting, request->cgroup, request->profile, &own) < 0))
		return false;
	if (!stats_reader_needs_thread(selection))
		return false;

	/* Without memory for this, idle cgroups cannot be told from others until the next read. */
	refresh_selection(counting, selection, request->periodic);
	return stats_reader_start(&counting->stats_reader, selection, request);
}

bool counting_refresh_async(struct counting *counting, struct refresh_request *request)
{
	return refresh_stats_async(counting, request) || refresh_devices_async(counting, request);
}

void counting_refresh_waits(struct counting *counting)
{
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		if (counting->backends[i]->ops->refresh_waits)
			counting->backends[i]->ops->refresh_waits(counting->backends[i]);
}

int counting_select(struct counting *counting, const struct pattern *cgroup, const char *profile,
                    struct selection *ret)
{
	catch_up(counting);
	return registry_select(&counting->registry, cgroup, profile, ret);
}

static int refresh_and_keep(struct counting *counting, const struct selection *selection,
                            bool periodic)
{
	const int r = refresh_selection(counting, selection, periodic);

	if (r >= 0)
		persist_append_changes(&counting->persist, selection);

	/* When a persistent event is made active by other than its timeout, its period begins anew.
	 */
	if (clock_now_ns(CLOCK_MONOTONIC) - counting->upkeep_ns >= UPKEEP_MIN_NS)
		event_active(counting->timer, EV_READ, 0);
	return r;
}

int counting_refresh(struct counting *counting, const struct selection *selection)
{
	return refresh_and_keep(counting, selection, false);
}

int counting_refresh_periodic(struct counting *counting, const struct selection *selection)
{
	return refresh_and_keep(counting, selection, true);
}
