/*
 * One recipe, open on every CPU that it applies to, for all cgroups at once.
 *
 * Whatever changes, be it the rate, a CPU, a hold or the size of the rings, is handled one way: the
 * outlets that no longer fit are stopped, drained and closed, and those that are missing are
 * opened. A sample therefore always decodes by, and weighs, what its own event was opened with.
 */
#pragma once

#include "daemon/host/cpus.h"
#include "daemon/sample/setup/event-desc.h"
#include "lib/plan/fit-prediction.h"

/* One event on one CPU. */
struct outlet {
	LIST_ENTRY(outlet) link;
	struct sampler *sampler;
	struct event_desc *desc;
	/* Among the recipe's events, and the slots of struct cpus. */
	size_t index;
	size_t slot;
	uint32_t epoch;
	struct sampling_event tap;
	struct event *readable;
	bool stopped;

	/* The kernel's times are sums since the open, so its health is judged by the last stretch.
	 */
	struct sampling_totals judged;
	struct sampling_totals stretch;
	/* CLOCK_MONOTONIC. */
	uint64_t judged_ns;
	/* The waiting that has been reported as not made up for. */
	uint64_t missed_ns;
	/* It is pinned and has lost its counter, which it never gets back. */
	bool evicted;

	/* The collector's: the next record, and the losses that it has heard of and has booked. */
	struct record record;
	uint64_t lost_announced;
	uint64_t lost_booked;
	uint64_t damage_booked;
};

/* What all samplers have in common. */
struct sampler_context {
	struct event_base *base;
	const struct cpus *cpus;
	const char *sysfs;
	struct stream_list descs;
	event_callback_fn on_readable;
	void *userdata;
	/* The hardware is lent to another tool. */
	bool paused;
	struct pmu_contention contention;
	/* How many times the rings have been halved to fit the limit on locked memory. */
	uint32_t ring_shift;
};

/* Since the sampler began. */
struct sampler_counts {
	uint64_t received;
	uint64_t stored;
	uint64_t lost;
	uint64_t throttled;
};

enum sampler_state {
	SAMPLER_SAMPLING,
	/* Some CPU is missing. */
	SAMPLER_PARTIAL,
	SAMPLER_NOT_SCHEDULED,
	SAMPLER_UNSUPPORTED,
	SAMPLER_PAUSED,
};

struct sampler_health {
	enum sampler_state state;
	/* NULL while it is sampling. */
	const char *reason;
	/* The share of the time that its events were on the hardware lately. NAN where unknown. */
	double running;
	/* It takes new events to get a counter again. */
	bool evicted;
	size_t ring_bytes;
};

struct sampler {
	struct sampler_context *context;
	/* Its bit in a cover. 0 for the one that follows processes and cgroups. */
	uint32_t bit;
	/* It has no events if nothing can be sampled. */
	struct event_selection recipe;
	struct event_set event_set;
	/* The recipe's rate is divided by this. */
	uint32_t slowdown;
	struct event_desc *descs[SELECTED_EVENTS_MAX];
	LIST_HEAD(, outlet) outlets;
	size_t n_outlets;

	/* Why it has no recipe, or lacks an outlet. */
	int failure;
	struct pmud_error reason;
	/* CLOCK_MONOTONIC. */
	uint64_t started_ns;
	struct sampler_counts counts;
	/* As of the last check. */
	struct sampler_health health;
};

void sampler_init(struct sampler *sampler, struct sampler_context *context, uint32_t bit);
void sampler_deinit(struct sampler *sampler);

/* Stops the outlets that no longer fit. Returns whether there are any, which must be drained. */
bool sampler_stop_misfits(struct sampler *sampler);
void sampler_close_stopped(struct sampler *sampler);

/* Returns how many outlets it opened. What it could not open is in failure and reason. */
size_t sampler_open_missing(struct sampler *sampler);

/* Whether a higher ring_shift would make its rings smaller. */
bool sampler_can_shrink(const struct sampler *sampler);

/* Whether it takes turns on the PMU with other events. The site's contention says why. */
bool sampler_takes_turns(const struct sampler *sampler);

/* How many descriptors it holds. */
size_t sampler_descriptors(const struct sampler *sampler);

/*
 * Reads its events, which interrupts each CPU. Returns the longest that one has gone without a
 * counter since the last check.
 */
uint64_t sampler_check_health(struct sampler *sampler);

/* As the socket spells it. */
const char *sampler_state_name(enum sampler_state state);
