#include "daemon/sample/sampling.h"

#include "daemon/base/log.h"
#include "daemon/count/backend.h"
#include "daemon/sample/preflight.h"
#include "daemon/sample/reconcile.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"
#include "lib/perf/diagnose.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/*
 * The longest time between two drains. It is a little over the history's usual interval, whose
 * drain then serves for both.
 */
#define IDLE_NS (10500 * NS_PER_MS)
/* The shortest time between two rounds of housekeeping, each of which follows a drain. */
#define HOUSEKEEPING_NS NS_PER_S
/* How long the walker remembers a process. The daemon may forget one that has no samples left. */
#define KNOWN_PROCESS_NS (60 * NS_PER_S)
#define FETCH_SLICE_NS (2 * NS_PER_MS)
#define RETRY_NS (10 * NS_PER_S)
/*
 * The interval of health checks, and so the precision of the time of a gap in which an event had no
 * counter.
 */
#define CHECK_NS (10 * NS_PER_S)
/* A task is sampled for a moment after the kernel has announced its exit. */
#define EXIT_GRACE_NS NS_PER_S
/* The longest that a report waits for a sweep of blocked tasks, and for its stacks. */
#define SWEEP_WAIT_NS (PENDING_STACK_NS + NS_PER_S)

enum {
	GAPS_PER_HISTORY = 4096,
	/* Its maps and its program. */
	WALKER_DESCRIPTORS = 9,
	/* Its maps, programs and links, and those of a sweep. */
	OFFCPU_DESCRIPTORS = 32,
	/* Readers and perf maps get this fraction of the limit on descriptors. */
	SYMBOL_DESCRIPTOR_DIVISOR = 16,
	SYMBOL_DESCRIPTORS_MAX = 8192
};

DEFINE_CLEANUP(struct sampling *, sampling_free)

/* NULL unless [OffCPU] runs. All its sections share one sampler. */
static struct sampler *offcpu_sampler(const struct sampling *sampling)
{
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		if (sampler->selection.stack_method == STACKS_OFF_CPU)
			return sampler;
	return NULL;
}

static void collect(struct sampling *sampling)
{
	const uint64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	struct sampler *offcpu = offcpu_sampler(sampling);

	schedule_take_wakeups(&sampling->schedule, clock_now_ns(CLOCK_MONOTONIC));
	collector_run(&sampling->collector, sampling->samplers);
	if (offcpu) {
		const struct backend *shared = sampling->host.shared;

		offcpu_hook_set_lock_waits(sampling->context.walker_state.offcpu,
		                           shared->ops->lock_waits_fd(shared));
		offcpu_sweep_run(&sampling->sweep, &sampling->collector, offcpu);
	}

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	symbol_fetcher_run(&sampling->fetcher, now_ns + FETCH_SLICE_NS);
	processes_expire(&sampling->processes, now_ns - MIN(now_ns, EXIT_GRACE_NS));
	sampling->cpu_budget.cost_ns += clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;

	if (sampling->on_store_filling && sample_store_is_filling(&sampling->store))
		sampling->on_store_filling(sampling->store_filling_userdata);

	/* Not counted against CPUBudget=: it is done once, and a lower rate would not help. */
	if (sampling_sideband(sampling))
		process_scan_run(&sampling->scan, &sampling->fetcher, now_ns + FETCH_SLICE_NS);
}

/* Each process's next sample then wakes the daemon. */
static void forget_processes(struct sampling *sampling)
{
	sampling->forgotten_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (sampling->context.walker_state.walker)
		walker_forget_processes(sampling->context.walker_state.walker);
}

/* For when more cgroups may be covered. The others are ignored again after their next sample. */
static void ignore_no_cgroup(struct sampling *sampling)
{
	forget_processes(sampling);
	if (sampling->context.walker_state.walker)
		walker_ignore_none(sampling->context.walker_state.walker);
	if (sampling->context.walker_state.offcpu)
		offcpu_hook_forget_cgroups(sampling->context.walker_state.offcpu);
}

static void find_cgroups(struct sampling *sampling)
{
	cgroup_filter_walk(&sampling->filter);
	ignore_no_cgroup(sampling);
	process_scan_restart(&sampling->scan, &sampling->filter);
}

static void check_health(struct sampling *sampling, bool hardware_only)
{
	sampling->checked_ns = clock_now_ns(CLOCK_MONOTONIC);
	FOR_EACH_SAMPLER(sampler, sampling->samplers) {
		if (sampler_is_sideband(sampler) ||
		    (hardware_only && !event_selection_uses_hardware(&sampler->selection)))
			continue;

		const struct gap_counts gap = { .waited_ns = sampler_check_health(sampler) };

		if (gap.waited_ns > 0)
			gaps_add(&sampling->gaps, sampler->event_set.identity, sampling->checked_ns,
			         gap);
	}
}

static void close_outdated(struct sampling *sampling)
{
	bool any = false;

	/* An event's enabled and running times are lost when it is closed. */
	check_health(sampling, true);
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		if (sampler_stop_outdated(sampler))
			any = true;
	if (any)
		collect(sampling);
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		sampler_close_stopped(sampler);
}

/* Returns whether smaller rings might let more events open. */
static bool open_missing(struct sampling *sampling)
{
	bool lacks_locked_memory = false;
	bool can_shrink = false;

	/* Backwards, so that the sideband events are open before the first sample is taken. */
	for (size_t i = SAMPLER_SLOTS; i-- > 0;) {
		struct sampler *sampler = sampling->samplers[i];

		if (!sampler)
			continue;
		if (sampler_open_missing(sampler) > 0 && sampler_is_sideband(sampler))
			collector_invalidate(&sampling->collector);
		lacks_locked_memory |= sampler->failure == -ENOBUFS;
		can_shrink |= sampler_can_shrink(sampler);
	}
	return lacks_locked_memory && can_shrink;
}

static size_t symbol_descriptors(const struct sampling *sampling)
{
	return (size_t)MIN(sampling->host.budget->limit / SYMBOL_DESCRIPTOR_DIVISOR,
	                   SYMBOL_DESCRIPTORS_MAX);
}

/* Reserves sampling's descriptors in the fd_budget, since counting could otherwise use them all. */
static void reserve_descriptors(const struct sampling *sampling)
{
	uint64_t count = 0;

	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		count += sampler_descriptors(sampler);
	if (sampling->context.walker_state.walker)
		count += WALKER_DESCRIPTORS;
	if (offcpu_sampler(sampling))
		count += OFFCPU_DESCRIPTORS;
	sampling->host.budget->sampling = count > 0 ? count + symbol_descriptors(sampling) : 0;
}

/* Closes the events that are out of date, and opens those that are missing. */
static void reopen_events(struct sampling *sampling)
{
	/* All rings shrink together, or the first to open would leave nothing for the last. */
	close_outdated(sampling);
	while (open_missing(sampling)) {
		sampling->context.ring_shift++;
		close_outdated(sampling);
	}
	if (sampling->filter.stale)
		find_cgroups(sampling);
	reserve_descriptors(sampling);
	sampling->tried_ns = clock_now_ns(CLOCK_MONOTONIC);
	cpu_budget_reset(&sampling->cpu_budget, sampling->samplers, sampling->tried_ns);
}

static uint64_t sum_epochs(const struct cpus *cpus)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < cpus->count; i++)
		sum += cpus->slots[i].epoch;
	return sum;
}

static void choose_stack_methods(struct sampling *sampling)
{
	struct walker_state *state = &sampling->context.walker_state;

	for (size_t i = 0; i < sampling->config.n_specs; i++) {
		struct sampler_spec *spec = &sampling->config.specs[i];

		stack_method_choose(&spec->selection, state, sampling->host.cpus);
		if (spec->selection.stack_method != STACKS_OFF_CPU)
			continue;
		spec->failure = stack_method_load_offcpu(state, &spec->reason);
		if (spec->failure != 0)
			spec->selection = (struct event_selection){ .kind = SAMPLE_OFFCPU };
	}
	sampling->unwinder.bindings.walker = state->walker;
	schedule_set_walker(&sampling->schedule, state->walker);
}

static void unload_offcpu(struct sampling *sampling)
{
	offcpu_sweep_deinit(&sampling->sweep);
	offcpu_hook_free(TAKE(sampling->context.walker_state.offcpu));
}

static void unload_walker(struct sampling *sampling)
{
	bindings_clear(&sampling->unwinder.bindings);
	sampling->unwinder.bindings.walker = NULL;
	schedule_set_walker(&sampling->schedule, NULL);
	walker_free(TAKE(sampling->context.walker_state.walker));
}

static bool needs_walker(const struct sampling *sampling)
{
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		if (sampler->selection.stack_method == STACKS_BY_WALKER)
			return true;
	return offcpu_sampler(sampling) != NULL;
}

static void reconfigure(struct sampling *sampling, struct profile *const *profiles, size_t count)
{
	_cleanup_(sampler_config_deinit) struct sampler_config config = {};

	/* Samples would carry the IDs of the v1 hierarchy's cgroups, with no error. */
	const char *refusal = diagnose_controller_on_v1() ? DIAGNOSE_CONTROLLER_ON_V1 : NULL;
	const struct select_host host = { sampling->host.encoder, sampling->host.cpus, refusal };

	sampling->cpu_epochs = sum_epochs(sampling->host.cpus);
	sampling->out_of_memory = sampler_config_init(&config, profiles, count, &host) < 0;
	if (sampling->out_of_memory)
		return;

	sampler_config_deinit(&sampling->config);
	sampling->config = config;
	config = (struct sampler_config){};
	choose_stack_methods(sampling);

	/* What is in the rings was sampled for the old profiles. */
	collect(sampling);

	const uint32_t kept = reconcile_match(sampling);

	close_outdated(sampling);
	reconcile_apply(sampling, kept);
	ignore_no_cgroup(sampling);
	reopen_events(sampling);
	if (offcpu_sampler(sampling)) {
		/* Tasks that are already asleep count from the first sweep that sees them. */
		sampling->sweep.is_wanted = true;
		collect(sampling);
	} else {
		unload_offcpu(sampling);
	}
	if (!needs_walker(sampling))
		unload_walker(sampling);
	if (!sampling_sideband(sampling))
		live_unwinder_flush(&sampling->unwinder);
}

/* Called when the host has changed, or when the cause of a failure may have gone away. */
static void reconfigure_same_profiles(struct sampling *sampling)
{
	const struct coverage *coverage = &sampling->coverage;
	_cleanup_free_ struct profile **profiles =
		calloc(coverage->count + 1, sizeof(struct profile *));

	for (size_t i = 0; profiles && i < coverage->count; i++)
		profiles[i] = coverage->rules[i].profile;
	if (profiles)
		reconfigure(sampling, profiles, coverage->count);
}

/* Whether something failed for a cause that may be temporary. */
static bool should_retry(const struct sampling *sampling)
{
	if (error_is_shortage(sampling->context.walker_state.failure))
		return true;
	FOR_EACH_SAMPLER(sampler, sampling->samplers) {
		if (sampler->health.evicted)
			return true;
		if (sampler->failure != 0 &&
		    (sampler->selection.n_events > 0 || error_is_shortage(sampler->failure) ||
		     sampler->failure == -EBUSY))
			return true;
	}
	return false;
}

static void run_housekeeping(struct sampling *sampling, uint64_t now_ns)
{
	const struct sampler *changed =
		cpu_budget_review(&sampling->cpu_budget, sampling->samplers, now_ns);

	if (changed) {
		log_info("%s is sampled at 1/%" PRIu32 " of its rate: collecting took %.2g%% of a "
		         "CPU, and CPUBudget= is %.2g%%",
		         changed->event_set.name, changed->slowdown,
		         100 * sampling->cpu_budget.load, 100 * sampling->cpu_budget.limit);
		reopen_events(sampling);
	}
	if (now_ns > sampling->checked_ns + CHECK_NS)
		check_health(sampling, true);
	if (now_ns > sampling->tried_ns + RETRY_NS && should_retry(sampling))
		reconfigure_same_profiles(sampling);
	if (sampling->filter.stale)
		find_cgroups(sampling);
	if (now_ns > sampling->forgotten_ns + KNOWN_PROCESS_NS)
		forget_processes(sampling);
	cgroup_filter_prune(&sampling->filter, now_ns);
	bindings_expire(&sampling->unwinder.bindings, now_ns);
	sample_totals_expire(&sampling->totals, now_ns);
	sample_store_expire(&sampling->store, now_ns);

	const uint64_t expired_ns = now_ns - MIN(now_ns, sampling->store.span_ns);

	gaps_expire(&sampling->gaps, sampling->store.keeps_unsummed
	                                     ? MIN(expired_ns, sampling->gaps.closed_ns)
	                                     : expired_ns);
}

/*
 * Only the walker announces a new process. And the periods of a hardware event are scaled round by
 * round, so those must be short.
 */
static bool needs_polling(const struct sampler *sampler)
{
	return !sampler_is_sideband(sampler) && sampler->n_cpu_events > 0 &&
	       (sampler->selection.stack_method != STACKS_BY_WALKER ||
	        event_selection_uses_hardware(&sampler->selection));
}

static uint64_t time_to_next_drain(const struct sampling *sampling)
{
	uint64_t delay_ns = MIN(IDLE_NS, MAX(sampling->store.span_ns, HOUSEKEEPING_NS));

	if (sampling->unwinder.n_pending > 0 || !TAILQ_EMPTY(&sampling->processes.fetch_queue) ||
	    (sampling_sideband(sampling) && process_scan_is_pending(&sampling->scan)))
		return SCHEDULE_POLL_NS;
	FOR_EACH_SAMPLER(sampler, sampling->samplers) {
		if (needs_polling(sampler))
			return SCHEDULE_POLL_NS;
		if (sampler->slowdown > 1)
			delay_ns = HOUSEKEEPING_NS;
	}
	if (sampling->filter.stale)
		delay_ns = HOUSEKEEPING_NS;
	return MIN(delay_ns, perf_map_watcher_delay_ns(&sampling->fetcher.perf_maps));
}

static void schedule_drain(struct sampling *sampling)
{
	if (sampling->config.n_sections == 0)
		schedule_stop(&sampling->schedule);
	else if (schedule_next(&sampling->schedule, time_to_next_drain(sampling)) < 0)
		sampling->out_of_memory = true;
}

/* Drains the rings, does whatever else is due, and decides when that is next needed. */
static void run_round(struct sampling *sampling)
{
	collect(sampling);
	if (sampling->config.n_sections == 0)
		return;
	if (sampling->cpu_epochs != sum_epochs(sampling->host.cpus))
		reconfigure_same_profiles(sampling);

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns >= sampling->cpu_budget.window_start_ns + HOUSEKEEPING_NS)
		run_housekeeping(sampling, now_ns);
	schedule_drain(sampling);
}

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	run_round(userdata);
}

void sampling_apply(struct sampling *sampling, const struct settings *settings,
                    struct profile *const *profiles, size_t count)
{
	sampling->store.span_ns = settings->history_ns;
	sampling->store.bytes_max = (size_t)MIN(settings->history_memory_max, SIZE_MAX);
	sampling->totals.keep_ns = settings->keep_gone_ns;
	sampling->gaps.grain_ns = settings->history_ns / GAPS_PER_HISTORY;

	/* The limits may have been raised, so the full rates and ring sizes are tried again. */
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		if (sampling->cpu_budget.limit < settings->cpu_budget)
			sampler->slowdown = 1;
	sampling->cpu_budget.limit = settings->cpu_budget;
	sampling->context.ring_shift = 0;
	sampling->context.walker_state.failure = 0;
	live_unwinder_set_limit(&sampling->unwinder, (size_t)settings->unwind_memory_max);

	reconfigure(sampling, profiles, count);
	if (!sampling->out_of_memory) {
		sample_store_restrict(&sampling->store, &sampling->coverage);
		sample_totals_restrict(&sampling->totals, &sampling->coverage);
	}
	sample_store_expire(&sampling->store, clock_now_ns(CLOCK_MONOTONIC));
	symbol_fetcher_configure(
		&sampling->fetcher, (size_t)MIN(settings->symbol_memory_max, SIZE_MAX),
		sampling->config.n_sections > 0 ? symbol_descriptors(sampling) : 0);
	if (!sampling_sideband(sampling))
		processes_expire(&sampling->processes, UINT64_MAX);

	schedule_drain(sampling);
	preflight_log(sampling);
}

static bool selects_by_name(const struct coverage *coverage)
{
	for (size_t i = 0; i < coverage->count; i++)
		if (match_is_of_containers(&coverage->rules[i].profile->match))
			return true;
	return false;
}

void sampling_follow_names(struct sampling *sampling, bool is_surprise)
{
	if (!selects_by_name(&sampling->coverage))
		return;
	cgroup_filter_update(&sampling->filter, &sampling->coverage);
	sample_store_restrict(&sampling->store, &sampling->coverage);
	sample_totals_restrict(&sampling->totals, &sampling->coverage);

	/* A cgroup whose name was pending has been sampled meanwhile. */
	if (is_surprise)
		find_cgroups(sampling);
}

void sampling_set_paused(struct sampling *sampling, bool paused)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (sampling->context.paused == paused)
		return;
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		if (!paused && event_selection_uses_hardware(&sampler->selection))
			gaps_add(&sampling->gaps, sampler->event_set.identity, now_ns,
			         (struct gap_counts){ .paused_ns = now_ns - sampling->paused_ns });
	sampling->context.paused = paused;
	sampling->paused_ns = now_ns;

	/* During the hold, a reload may have been refused events that the holder was using. */
	if (paused)
		reopen_events(sampling);
	else
		reconfigure_same_profiles(sampling);
	schedule_drain(sampling);
}

void sampling_follow_cpus(struct sampling *sampling)
{
	if (sampling->config.n_sections > 0 &&
	    sampling->cpu_epochs != sum_epochs(sampling->host.cpus))
		run_round(sampling);
}

void sampling_catch_up(struct sampling *sampling)
{
	run_round(sampling);
	check_health(sampling, false);

	const struct sampler *sideband = sampling_sideband(sampling);

	/* Without sideband records, a report could not even say why a new cgroup has no samples. */
	if (sampling->config.n_sections > 0 && (!sideband || sideband->n_cpu_events == 0))
		find_cgroups(sampling);
	if (sideband)
		preflight_check_cgroups(sampling);
}

bool sampling_has_caught_up(struct sampling *sampling, uint64_t time_ns)
{
	run_round(sampling);
	if (live_unwinder_is_behind(&sampling->unwinder, time_ns))
		return false;
	if (!offcpu_sampler(sampling) || clock_now_ns(CLOCK_MONOTONIC) > time_ns + SWEEP_WAIT_NS)
		return true;
	return !live_unwinder_is_behind(&sampling->unwinder, sampling->sweep.ended_ns) &&
	       offcpu_sweep_catch_up(&sampling->sweep, time_ns);
}

int sampling_new(const struct sampling_host *host, struct sampling **ret)
{
	_cleanup_(sampling_freep) struct sampling *sampling = calloc(1, sizeof(*sampling));

	if (!sampling)
		return -ENOMEM;
	sampling->host = *host;
	sampling->context = (struct sampler_context){
		.base = host->base,
		.cpus = host->cpus,
		.sysfs = host->encoder->sysfs,
		.on_readable = on_readable,
		.userdata = sampling,
	};
	sample_totals_init(&sampling->totals);
	cgroup_filter_init(&sampling->filter, host->hierarchy, host->names, &sampling->coverage,
	                   &sampling->totals);
	processes_init(&sampling->processes);
	sampling->store.processes = &sampling->processes;
	sampling->store.gaps = &sampling->gaps;
	sampling->collector =
		(struct collector){ &sampling->filter, &sampling->processes, &sampling->store,
		                    &sampling->gaps, &sampling->unwinder };
	live_unwinder_init(&sampling->unwinder, &sampling->store, &sampling->gaps,
	                   &sampling->coverage);
	table_jobs_init(&sampling->table_jobs, &sampling->fetcher, &sampling->unwinder);
	sampling->cpu_budget.load = NAN;
	preflight_check_capabilities(sampling);

	if (schedule_init(&sampling->schedule, host->base, on_readable, sampling) < 0 ||
	    symbol_fetcher_init(&sampling->fetcher, host->base, &sampling->processes,
	                        &sampling->filter) < 0)
		return -ENOMEM;
	*ret = TAKE(sampling);
	return 0;
}

void sampling_free(struct sampling *sampling)
{
	if (!sampling)
		return;
	schedule_deinit(&sampling->schedule);
	live_unwinder_flush(&sampling->unwinder);
	symbol_fetcher_stop(&sampling->fetcher);
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		sampler_free(sampler);
	unload_offcpu(sampling);
	unload_walker(sampling);
	sample_store_deinit(&sampling->store);
	processes_deinit(&sampling->processes);
	live_unwinder_deinit(&sampling->unwinder);
	symbol_fetcher_deinit(&sampling->fetcher);
	process_scan_deinit(&sampling->scan);
	gaps_deinit(&sampling->gaps);
	cgroup_filter_deinit(&sampling->filter);
	sample_totals_deinit(&sampling->totals);
	coverage_deinit(&sampling->coverage);
	sampler_config_deinit(&sampling->config);
	free(sampling);
}

size_t sampling_list_worker_descriptors(const struct sampling *sampling, int *fds)
{
	const struct perf_map_watch *watch = NULL;
	size_t count = 0;

	if (!fds)
		return sampling->fetcher.perf_maps.descriptors;
	LIST_FOREACH(watch, &sampling->fetcher.perf_maps.watches, link)
		for (size_t i = 0; i < READER_FDS; i++)
			if (watch->fds[i] >= 0)
				fds[count++] = watch->fds[i];
	return count;
}
