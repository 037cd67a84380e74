/*
 * A sampler is one selection of events, open on every CPU that they apply to, for all cgroups at
 * once. The sideband sampler takes no samples: its dummy event delivers the records about
 * processes, mappings and new cgroups.
 *
 * Every change, whether of the rate, the online CPUs, a hold or the size of the rings, is handled
 * in the same way: the events that are out of date are stopped, drained and closed, and those that
 * are missing are opened. So a sample is always decoded and weighted with the attributes that its
 * own event was opened with.
 */
#pragma once

#include "daemon/host/cpus.h"
#include "daemon/sample/setup/event-desc.h"
#include "daemon/sample/setup/stack-method.h"
#include "lib/plan/fit-prediction.h"

enum {
	SAMPLERS_MAX = 16,
	/* An array of samplers has one more slot, the last, for the sideband sampler. */
	SAMPLER_SLOTS = SAMPLERS_MAX + 1
};

/* An open event with its ring. */
struct event_ring {
	struct cpu_event *owner;
	struct sampling_event event;
	struct event *readable;
	/* How its records are laid out. */
	struct evsel format;

	/*
	 * For the collector: the next record, the losses that PERF_RECORD_LOST has reported, and
	 * the lost and damaged records that have been counted.
	 */
	struct record record;
	uint64_t lost_in_records;
	uint64_t lost_counted;
	uint64_t damaged_counted;
};

/* One of a sampler's events on one CPU. */
struct cpu_event {
	LIST_ENTRY(cpu_event) link;
	struct sampler *sampler;
	struct event_desc *desc;
	/* Its index among the sampler's events, its slot in struct cpus, and that slot's epoch. */
	size_t index;
	size_t slot;
	uint32_t epoch;
	enum stack_method stack_method;
	/*
	 * The first is the event itself. With STACKS_BY_WALKER the second gets the samples, and the
	 * first only the times and the records of throttling. They cannot share a ring, since the
	 * kernel would write the times of both to its control page.
	 */
	struct event_ring rings[2];
	size_t n_rings;
	struct walker_link walker_link;
	bool stopped;

	/*
	 * The kernel's times are sums since the event was opened. These are the sums at the last
	 * health check, and how much they grew in the interval before it.
	 */
	struct sampling_totals checked;
	struct sampling_totals interval;
	/* CLOCK_MONOTONIC. */
	uint64_t checked_ns;
	/* The time without a counter that has been reported as a gap. */
	uint64_t missed_ns;
	/* It is pinned and has lost its counter, which the kernel never gives back. */
	bool evicted;
};

#define FOR_EACH_RING(ring, cpu_event)                        \
	for (struct event_ring * (ring) = (cpu_event)->rings; \
	     (ring) < (cpu_event)->rings + (cpu_event)->n_rings; (ring)++)

/* What all samplers have in common. */
struct sampler_context {
	struct event_base *base;
	const struct cpus *cpus;
	const char *sysfs;
	struct event_desc_list descs;
	event_callback_fn on_readable;
	void *userdata;
	/* A hold is in force: another tool has the hardware. */
	bool paused;
	struct pmu_contention contention;
	struct walker_state walker_state;
	/* How many times the rings have been halved to fit the limit on locked memory. */
	uint32_t ring_shift;
};

/* Numbers of records since the sampler started. */
struct sampler_counts {
	uint64_t received;
	uint64_t stored;
	uint64_t lost;
	uint64_t throttled;
};

enum sampler_state {
	SAMPLER_SAMPLING,
	/* On some CPUs only. */
	SAMPLER_PARTIAL,
	SAMPLER_NOT_SCHEDULED,
	SAMPLER_UNSUPPORTED,
	SAMPLER_PAUSED,
};

struct sampler_health {
	enum sampler_state state;
	/* NULL while it is sampling. */
	const char *reason;
	/* Time running over time enabled, in the last interval. NAN where unknown. */
	double running;
	/* A pinned event has lost its counter, and must be reopened to get one again. */
	bool evicted;
	size_t ring_bytes;
};

struct sampler {
	struct sampler_context *context;
	/* Its bit in a mask of samplers. 0 for the sideband sampler. */
	uint32_t bit;
	/* It has no events if nothing can be sampled. */
	struct event_selection selection;
	struct event_set event_set;
	/* The configured rate is divided by this, to keep within CPUBudget=. */
	uint32_t slowdown;
	struct event_desc *descs[SELECTED_EVENTS_MAX];
	LIST_HEAD(, cpu_event) cpu_events;
	size_t n_cpu_events;

	/* Why it has no events, or why one of them is not open on some CPU. Otherwise 0. */
	int failure;
	struct pmud_error reason;
	/* CLOCK_MONOTONIC. */
	uint64_t started_ns;
	struct sampler_counts counts;
	/* As of the last check. */
	struct sampler_health health;
};

/* Visits the slots of an array of samplers that are not NULL. */
#define FOR_EACH_SAMPLER(sampler, slots)                                                          \
	for (struct sampler *const *slot_ = (slots), *(sampler); slot_ < (slots) + SAMPLER_SLOTS; \
	     slot_++)                                                                             \
		if (((sampler) = *slot_))

/* Returns NULL if out of memory. */
struct sampler *sampler_new(struct sampler_context *context, uint32_t bit);
void sampler_free(struct sampler *sampler);

static inline bool sampler_is_sideband(const struct sampler *sampler)
{
	return sampler->bit == 0;
}

/*
 * Stops the events that are out of date. Returns whether there are any, whose rings the caller must
 * drain before it closes them.
 */
bool sampler_stop_outdated(struct sampler *sampler);
void sampler_close_stopped(struct sampler *sampler);

/* Returns how many events it has opened. It sets failure and reason if one does not open. */
size_t sampler_open_missing(struct sampler *sampler);

/* Whether a higher ring_shift would make its rings smaller. */
bool sampler_can_shrink(const struct sampler *sampler);

/* Whether it is multiplexed with other events on the PMU. The context's contention says why. */
bool sampler_is_multiplexed(const struct sampler *sampler);

/* How many descriptors it holds. */
size_t sampler_descriptors(const struct sampler *sampler);

/*
 * Updates health. It may read hardware events, which interrupts CPUs. Returns the longest time
 * since the last check that one of them had no counter, and that scaling does not make up for.
 */
uint64_t sampler_check_health(struct sampler *sampler);
