#include "daemon/sample/sampling.h"

#include "daemon/base/log.h"
#include "daemon/sample/setup/preflight.h"
#include "daemon/sample/setup/reconcile.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/loop.h"
#include "lib/perf/diagnose.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* A ring that fills wakes us itself. This is for catching a short process while it is in /proc. */
#define TICK_NS (100 * NS_PER_MS)
#define INSPECTION_SLICE_NS (2 * NS_PER_MS)
#define RETRY_NS (10 * NS_PER_S)
/* How closely a time without a counter is placed, if nobody asks meanwhile. */
#define CHECK_NS (10 * NS_PER_S)
/* A task is sampled for a moment after the kernel has announced its exit. */
#define EXIT_GRACE_NS NS_PER_S

enum {
	GAPS_PER_HISTORY = 4096,
	/* Readers and perf maps get this part of the limit on descriptors. */
	SYMBOL_DESCRIPTOR_DIVISOR = 16,
	SYMBOL_DESCRIPTORS_MAX = 8192
};

DEFINE_CLEANUP(struct sampling *, sampling_free)

static void collect(struct sampling *sampling)
{
	const uint64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

	collector_run(&sampling->collector, sampling->samplers, SAMPLER_SLOTS);

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	inspector_run(&sampling->inspector, now_ns + INSPECTION_SLICE_NS);
	processes_expire(&sampling->processes, now_ns - MIN(now_ns, EXIT_GRACE_NS));
	sampling->governor.cost_ns += clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;

	/* Outside the budget: it is done once, and no lower rate would make it cheaper. */
	if (sampling_sideband(sampling))
		cgroup_filter_canvass(&sampling->filter, &sampling->inspector,
		                      now_ns + INSPECTION_SLICE_NS);
}

static void check_health(struct sampling *sampling, bool hardware_only)
{
	sampling->checked_ns = clock_now_ns(CLOCK_MONOTONIC);
	for (size_t i = 0; i < SAMPLERS_MAX; i++) {
		struct sampler *sampler = sampling->samplers[i];

		if (!sampler || (hardware_only && !event_selection_uses_hardware(&sampler->recipe)))
			continue;

		const struct gap_counts gap = { .waited_ns = sampler_check_health(sampler) };

		if (gap.waited_ns > 0)
			gaps_add(&sampling->gaps, sampler->event_set.identity, sampling->checked_ns,
			         gap);
	}
}

static void close_misfits(struct sampling *sampling)
{
	bool any = false;

	/* An event's times go with it. */
	check_health(sampling, true);
	for (size_t i = 0; i < SAMPLER_SLOTS; i++)
		if (sampling->samplers[i])
			any |= sampler_stop_misfits(sampling->samplers[i]);
	if (any)
		collect(sampling);
	for (size_t i = 0; i < SAMPLER_SLOTS; i++)
		if (sampling->samplers[i])
			sampler_close_stopped(sampling->samplers[i]);
}

/* Returns whether smaller rings might let more open. */
static bool open_missing(struct sampling *sampling)
{
	bool cramped = false;
	bool can_shrink = false;

	/* Backwards, so that processes are followed from before their first sample. */
	for (size_t i = SAMPLER_SLOTS; i-- > 0;) {
		struct sampler *sampler = sampling->samplers[i];

		if (!sampler)
			continue;
		if (sampler_open_missing(sampler) > 0 && sampler->bit == 0)
			collector_doubt(&sampling->collector);
		cramped |= sampler->failure == -ENOBUFS;
		can_shrink |= sampler_can_shrink(sampler);
	}
	return cramped && can_shrink;
}

static size_t symbol_descriptors(const struct sampling *sampling)
{
	return (size_t)MIN(sampling->host.budget->limit / SYMBOL_DESCRIPTOR_DIVISOR,
	                   SYMBOL_DESCRIPTORS_MAX);
}

/* So that counters, which may want every descriptor that there is, leave these. */
static void reserve_descriptors(const struct sampling *sampling)
{
	uint64_t count = 0;

	for (size_t i = 0; i < SAMPLER_SLOTS; i++)
		count += sampling->samplers[i] ? sampler_descriptors(sampling->samplers[i]) : 0;
	sampling->host.budget->sampling = count > 0 ? count + symbol_descriptors(sampling) : 0;
}

static void settle(struct sampling *sampling)
{
	/* All rings shrink together, or the first to open would leave nothing for the last. */
	for (close_misfits(sampling); open_missing(sampling); close_misfits(sampling))
		sampling->context.ring_shift++;
	if (sampling->filter.stale)
		cgroup_filter_survey(&sampling->filter);
	reserve_descriptors(sampling);
	sampling->tried_ns = clock_now_ns(CLOCK_MONOTONIC);
	governor_reset(&sampling->governor, sampling->samplers, sampling->tried_ns);
}

static uint64_t sum_epochs(const struct cpus *cpus)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < cpus->count; i++)
		sum += cpus->slots[i].epoch;
	return sum;
}

static void plan(struct sampling *sampling, struct profile *const *profiles, size_t count)
{
	_cleanup_(sampler_config_deinit) struct sampler_config config = {};

	/* Samples would carry the IDs of the v1 hierarchy's cgroups, with no error. */
	const char *refusal = diagnose_controller_on_v1() ? DIAGNOSE_CONTROLLER_ON_V1 : NULL;

	sampling->cpu_epochs = sum_epochs(sampling->host.cpus);
	sampling->short_of_memory =
		sampler_config_init(&config, profiles, count, sampling->host.encoder, refusal) < 0;
	if (sampling->short_of_memory)
		return;

	const struct sampler_config previous = sampling->config;

	sampling->config = config;
	config = previous;

	/* What the rings hold was sampled for the old profiles. */
	collect(sampling);
	lineup_match(sampling);
	close_misfits(sampling);
	lineup_fill(sampling);
	settle(sampling);
}

/* The same profiles, on a host that has changed. */
static void replan(struct sampling *sampling)
{
	const struct coverage *coverage = &sampling->coverage;
	_cleanup_free_ struct profile **profiles =
		calloc(coverage->count + 1, sizeof(struct profile *));

	for (size_t i = 0; profiles && i < coverage->count; i++)
		profiles[i] = coverage->rules[i].profile;
	if (profiles)
		plan(sampling, profiles, coverage->count);
}

/* Whether something failed for a cause that may have passed. */
static bool deserves_retry(const struct sampling *sampling)
{
	for (size_t i = 0; i < SAMPLER_SLOTS; i++) {
		const struct sampler *sampler = sampling->samplers[i];

		if (sampler && sampler->health.evicted)
			return true;
		if (sampler && sampler->failure != 0 &&
		    (sampler->recipe.n_events > 0 || error_is_shortage(sampler->failure) ||
		     sampler->failure == -EBUSY))
			return true;
	}
	return false;
}

static void maintain(struct sampling *sampling, uint64_t now_ns)
{
	const struct sampler *changed =
		governor_review(&sampling->governor, sampling->samplers, now_ns);

	if (changed) {
		log_info("%s is sampled at 1/%" PRIu32 " of its rate: collecting took %.2g%% of a "
		         "CPU, and CPUBudget= is %.2g%%",
		         changed->event_set.name, changed->slowdown, 100 * sampling->governor.load,
		         100 * sampling->governor.budget);
		settle(sampling);
	}
	if (now_ns > sampling->checked_ns + CHECK_NS)
		check_health(sampling, true);
	if (now_ns > sampling->tried_ns + RETRY_NS && deserves_retry(sampling))
		replan(sampling);
	if (sampling->filter.stale)
		cgroup_filter_survey(&sampling->filter);
	cgroup_filter_prune(&sampling->filter);
	sample_totals_expire(&sampling->totals, now_ns);
	archive_expire(&sampling->archive, now_ns);
	gaps_expire(&sampling->gaps, now_ns - MIN(now_ns, sampling->archive.span_ns));
}

static void on_tick(evutil_socket_t fd, short what, void *userdata)
{
	struct sampling *sampling = userdata;

	collect(sampling);
	if (sampling->cpu_epochs != sum_epochs(sampling->host.cpus))
		replan(sampling);

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns >= sampling->governor.window_start_ns + NS_PER_S)
		maintain(sampling, now_ns);
}

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	collect(userdata);
}

void sampling_apply(struct sampling *sampling, const struct settings *settings,
                    struct profile *const *profiles, size_t count)
{
	const struct timeval tick = clock_timeval(TICK_NS);

	sampling->archive.span_ns = settings->history_ns;
	sampling->archive.bytes_max = (size_t)MIN(settings->history_memory_max, SIZE_MAX);
	sampling->totals.keep_ns = settings->keep_gone_ns;
	sampling->gaps.grain_ns = settings->history_ns / GAPS_PER_HISTORY;

	/* The limits may be others now. */
	for (size_t i = 0; sampling->governor.budget < settings->cpu_budget && i < SAMPLERS_MAX;
	     i++)
		if (sampling->samplers[i])
			sampling->samplers[i]->slowdown = 1;
	sampling->governor.budget = settings->cpu_budget;
	sampling->context.ring_shift = 0;

	plan(sampling, profiles, count);
	if (!sampling->short_of_memory) {
		archive_restrict(&sampling->archive, &sampling->coverage);
		sample_totals_restrict(&sampling->totals, &sampling->coverage);
	}
	archive_expire(&sampling->archive, clock_now_ns(CLOCK_MONOTONIC));
	inspector_configure(&sampling->inspector,
	                    (size_t)MIN(settings->symbol_memory_max, SIZE_MAX),
	                    sampling->config.n_sections > 0 ? symbol_descriptors(sampling) : 0);
	if (!sampling_sideband(sampling))
		processes_expire(&sampling->processes, UINT64_MAX);

	if (sampling->config.n_sections == 0)
		event_del(sampling->timer);
	else if (event_add(sampling->timer, &tick) < 0)
		sampling->short_of_memory = true;
	troubles_log(sampling);
}

void sampling_set_paused(struct sampling *sampling, bool paused)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (sampling->context.paused == paused)
		return;
	for (size_t i = 0; !paused && i < SAMPLERS_MAX; i++) {
		const struct sampler *sampler = sampling->samplers[i];

		if (sampler && event_selection_uses_hardware(&sampler->recipe))
			gaps_add(&sampling->gaps, sampler->event_set.identity, now_ns,
			         (struct gap_counts){ .paused_ns = now_ns - sampling->paused_ns });
	}
	sampling->context.paused = paused;
	sampling->paused_ns = now_ns;

	/* A reload under the hold may have been refused what the holder had. */
	if (paused)
		settle(sampling);
	else
		replan(sampling);
}

void sampling_catch_up(struct sampling *sampling)
{
	const struct sampler *sideband = sampling_sideband(sampling);

	collect(sampling);
	check_health(sampling, false);

	/* With nothing to announce new cgroups, a report could not even say why it has none. */
	if (sampling->config.n_sections > 0 && (!sideband || sideband->n_outlets == 0))
		cgroup_filter_survey(&sampling->filter);
	if (sideband)
		troubles_check_cgroups(sampling);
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
	cgroup_filter_init(&sampling->filter, host->hierarchy, &sampling->coverage,
	                   &sampling->totals);
	processes_init(&sampling->processes);
	sampling->archive.processes = &sampling->processes;
	sampling->collector = (struct collector){ &sampling->filter, &sampling->processes,
		                                  &sampling->archive, &sampling->gaps };
	sampling->governor.load = NAN;
	troubles_check_capabilities(sampling);

	sampling->timer = event_new(host->base, -1, EV_PERSIST, on_tick, sampling);
	if (!sampling->timer || inspector_init(&sampling->inspector, host->base,
	                                       &sampling->processes, &sampling->filter) < 0)
		return -ENOMEM;
	*ret = TAKE(sampling);
	return 0;
}

void sampling_free(struct sampling *sampling)
{
	if (!sampling)
		return;
	loop_remove(sampling->timer);
	inspector_stop(&sampling->inspector);
	lineup_clear(sampling);
	archive_deinit(&sampling->archive);
	processes_deinit(&sampling->processes);
	inspector_deinit(&sampling->inspector);
	gaps_deinit(&sampling->gaps);
	cgroup_filter_deinit(&sampling->filter);
	sample_totals_deinit(&sampling->totals);
	coverage_deinit(&sampling->coverage);
	sampler_config_deinit(&sampling->config);
	free(sampling);
}

static int compare_descriptors(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

int sampling_close_descriptors(const struct sampling *sampling, int own)
{
	const struct jit_maps *maps = &sampling->inspector.jit_maps;
	_cleanup_free_ int *kept = calloc(maps->descriptors + 1, sizeof(*kept));
	uint32_t next = STDERR_FILENO + 1;

	if (!kept)
		return -ENOMEM;
	kept[0] = own;

	const size_t count = 1 + jit_maps_list_descriptors(maps, kept + 1);

	qsort(kept, count, sizeof(*kept), compare_descriptors);

	for (size_t i = 0; i < count; i++) {
		if ((uint32_t)kept[i] > next && close_range(next, (uint32_t)kept[i] - 1, 0) < 0)
			return error_errno();
		next = MAX(next, (uint32_t)kept[i] + 1);
	}
	return close_range(next, UINT32_MAX, 0) < 0 ? error_errno() : 0;
}

void sampling_write_symbols_json(const struct sampling *sampling, struct buffer *out)
{
	const struct symbol_cache *cache = &sampling->inspector.cache;

	json_write_count(out, "binaries", cache->count);
	json_write_count(out, "binariesMaximum", cache->bytes_max / SYMBOL_CACHE_ENTRY_OVERHEAD);
	json_write_count(out, "symbolBytes", cache->bytes);
	json_write_count(out, "symbolBytesMaximum", cache->bytes_max);
	json_write_count(out, "pendingReads", readers_count_jobs(sampling->inspector.readers));
}
