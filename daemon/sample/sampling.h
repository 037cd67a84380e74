/*
 * Samples the cgroups that profiles ask for, and keeps the last minutes.
 *
 *     profiles -> menu -> samplers -> rings -> collector -> archive -> excerpt -> replay
 *
 * With no profile that samples, it has no descriptor or reader, and never wakes.
 */
#pragma once

#include "daemon/host/fd-budget.h"
#include "daemon/sample/collect/collector.h"
#include "daemon/sample/collect/inspector.h"
#include "daemon/sample/setup/cpu-budget.h"
#include "lib/base/buffer.h"
#include "lib/config/settings.h"

/* What it borrows for its whole life. */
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
	/* The sampler of each order. A sampler keeps its slot, and so its bit, through reloads. */
	struct sampler *by_spec[SAMPLERS_MAX];
	struct sampler *samplers[SAMPLER_SLOTS];
	struct coverage coverage;
	struct sample_totals totals;
	struct cgroup_filter filter;
	struct processes processes;
	struct inspector inspector;
	struct archive archive;
	struct gaps gaps;
	struct collector collector;
	struct governor governor;

	struct event *timer;
	/* The sum of the CPUs' epochs when the menu was made. */
	uint64_t cpu_epochs;
	/* CLOCK_MONOTONIC. */
	uint64_t paused_ns;
	uint64_t tried_ns;
	uint64_t checked_ns;
	bool short_of_memory;
	bool cgroup_events_work;
	/* Why samples do not say which cgroup they are from, or NULL. */
	const char *cgroup_id_problem;
	/* Names the capabilities for symbols that pmud lacks, or is empty. */
	struct pmud_error lack;
};

int sampling_new(const struct sampling_host *host, struct sampling **ret);
void sampling_free(struct sampling *sampling);

/* Samplers that are still wanted go on, and cgroups that are still covered keep their history. */
void sampling_apply(struct sampling *sampling, const struct settings *settings,
                    struct profile *const *profiles, size_t count);

/* When it returns, the processor's sampling hardware is free, or in use again. */
void sampling_set_paused(struct sampling *sampling, bool paused);

/* Brings the history, and the samplers' health, up to now. */
void sampling_catch_up(struct sampling *sampling);

/* In a new worker: closes every descriptor but its own, the standard ones and those for symbols. */
int sampling_close_descriptors(const struct sampling *sampling, int own);

/* The members of io.pmud.reports' History that are about symbols. */
void sampling_write_symbols_json(const struct sampling *sampling, struct buffer *out);

/* The one that follows processes and cgroups, or NULL. */
static inline struct sampler *sampling_sideband(const struct sampling *sampling)
{
	return sampling->samplers[SAMPLERS_MAX];
}
