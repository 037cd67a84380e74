/*
 * Samples the cgroups that profiles ask for, and keeps the last minutes. This object owns the
 * parts, and drives them from the event loop:
 *
 *     setup/     merges the profiles' sections, and opens an event and a ring on each CPU
 *     collect/   drains the rings, and drops the samples of other cgroups
 *     store/     keeps samples, processes and symbols within their limits on memory
 *     fetch/     has readers get the mappings and symbols of sampled processes
 *     protocol/  is what the daemon and the readers share
 *     reader/    runs in reader processes only
 *     query/     runs in workers only, and replays stored samples for a report
 *
 * Only reader/ and query/ may block. While no profile samples, there is no descriptor or reader,
 * and the timer is off.
 */
#pragma once

#include "daemon/host/fd-budget.h"
#include "daemon/sample/collect/collector.h"
#include "daemon/sample/fetch/process-scan.h"
#include "daemon/sample/setup/cpu-budget.h"
#include "daemon/sample/setup/sampler-config.h"
#include "lib/config/settings.h"

/* These must outlive the sampling object. */
struct sampling_host {
	struct event_base *base;
	const struct pmud_encoder *encoder;
	const struct cgroupfs *hierarchy;
	const struct cpus *cpus;
	struct fd_budget *budget;
};

struct sampling {
	struct sampling_host host;
	struct sampler_context context;
	struct sampler_config config;
	/*
	 * The sampler of each specification. A sampler keeps its slot, and so its bit, through
	 * reloads.
	 */
	struct sampler *by_spec[SAMPLERS_MAX];
	struct sampler *samplers[SAMPLER_SLOTS];
	struct coverage coverage;
	struct sample_totals totals;
	struct cgroup_filter filter;
	struct processes processes;
	struct symbol_fetcher fetcher;
	struct process_scan scan;
	struct sample_store store;
	struct gaps gaps;
	struct collector collector;
	struct cpu_budget cpu_budget;

	struct event *timer;
	/* The sum of the CPUs' epochs when the configuration was made. Hotplug changes it. */
	uint64_t cpu_epochs;
	/*
	 * CLOCK_MONOTONIC: the last start or end of a hold, attempt to open events, and health
	 * check.
	 */
	uint64_t paused_ns;
	uint64_t tried_ns;
	uint64_t checked_ns;
	bool out_of_memory;
	bool cgroup_ids_work;
	/* Why samples do not say which cgroup they are from, or NULL. */
	const char *cgroup_id_problem;
	/* Names the capabilities for symbols that pmud lacks, or is empty. */
	struct pmud_error capability_problem;
};

int sampling_new(const struct sampling_host *host, struct sampling **ret);
void sampling_free(struct sampling *sampling);

/*
 * Applies a configuration. Samplers that are still wanted continue, and cgroups that are still
 * covered keep their samples.
 */
void sampling_apply(struct sampling *sampling, const struct settings *settings,
                    struct profile *const *profiles, size_t count);

/* Closes or reopens the hardware events for a hold. That is done by the time it returns. */
void sampling_set_paused(struct sampling *sampling, bool paused);

/* Brings the sample store, and the samplers' health, up to now. */
void sampling_catch_up(struct sampling *sampling);

/*
 * The descriptors that a worker must keep, which are those of perf maps. It fills fds and returns
 * their number. If fds is NULL, it only returns how many there can be.
 */
size_t sampling_list_worker_descriptors(const struct sampling *sampling, int *fds);

/* The sampler for records about processes and cgroups, or NULL. */
static inline struct sampler *sampling_sideband(const struct sampling *sampling)
{
	return sampling->samplers[SAMPLERS_MAX];
}
