/*
 * Samples the cgroups that profiles ask for, and keeps the last minutes. This object owns the
 * parts, and drives them from the event loop:
 *
 *     setup/     merges the profiles' sections, and opens an event and a ring on each CPU
 *     walker/    unwinds stacks in the kernel, with BPF
 *     collect/   drains the rings, and drops the samples of other cgroups
 *     unwind/    keeps the unwind tables, and finishes the stacks that come with a copy
 *     store/     keeps samples, processes and symbols within their limits on memory
 *     fetch/     sends readers the jobs that get the mappings and symbols of sampled processes
 *     protocol/  defines the messages between the daemon and the readers
 *     reader/    runs in reader processes only
 *     query/     runs in workers only, and replays stored samples for a report
 *
 * A reader is a child process that reads /proc and mapped files. A worker is a fork of the daemon
 * that makes one report or export. Only reader/ and query/ may block. While no profile samples,
 * there is no descriptor or reader, and no timer. schedule.h says when the rings are drained.
 */
#pragma once

#include "daemon/sample/collect/offcpu-sweep.h"
#include "daemon/sample/fetch/process-scan.h"
#include "daemon/sample/fetch/table-jobs.h"
#include "daemon/sample/schedule.h"
#include "daemon/sample/setup/cpu-budget.h"
#include "daemon/sample/setup/sampler-config.h"
#include "lib/config/settings.h"
#include "lib/count/fd-budget.h"

struct backend;

/* These must outlive the sampling object. */
struct sampling_host {
	struct event_base *base;
	const struct pmud_encoder *encoder;
	const struct cgroupfs *hierarchy;
	struct name_table *names;
	const struct cpus *cpus;
	struct fd_budget *budget;
	/* The back end whose hook tells [OffCPU] which futexes are locks. */
	const struct backend *shared;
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
	struct live_unwinder unwinder;
	struct table_jobs table_jobs;
	struct collector collector;
	struct offcpu_sweep sweep;
	struct cpu_budget cpu_budget;

	/* Optional. Is called when sample_store_is_filling(). */
	void (*on_store_filling)(void *userdata);
	void *store_filling_userdata;

	struct schedule schedule;
	/* The sum of the CPUs' epochs when the configuration was made. Hotplug changes it. */
	uint64_t cpu_epochs;
	/*
	 * CLOCK_MONOTONIC, in this order: when a hold last started or ended, when pmud last tried
	 * to open events, when it last checked their health, and when the walker last forgot the
	 * processes that it had announced.
	 */
	uint64_t paused_ns;
	uint64_t tried_ns;
	uint64_t checked_ns;
	uint64_t forgotten_ns;
	bool out_of_memory;
	bool cgroup_ids_work;
	/* Why samples do not say which cgroup they are from, or NULL. */
	const char *cgroup_id_problem;
	/* Names the capabilities that pmud needs to read symbols and lacks. Empty if it has all. */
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

/*
 * Closes or reopens the hardware events for a hold, during which another tool has the PMU. The
 * change is complete when it returns.
 */
void sampling_set_paused(struct sampling *sampling, bool paused);

/* Opens and closes events if a CPU has come or gone. */
void sampling_follow_cpus(struct sampling *sampling);

/* For when names of pods or containers have changed. See struct name_observer. */
void sampling_follow_names(struct sampling *sampling, bool is_surprise);

/* Drains the rings into the sample store, and updates the samplers' health. */
void sampling_catch_up(struct sampling *sampling);

/*
 * Whether the sample store has every sample from before that time (CLOCK_MONOTONIC). A stack may
 * wait for its unwind tables, for PENDING_STACK_NS at most.
 */
bool sampling_has_caught_up(struct sampling *sampling, uint64_t time_ns);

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
