/*
 * Sets each CPU's threshold for picking sleeps: see weigh_sleep(). It rises when samples come
 * faster than Frequency= allows, or faster than the daemon takes them. There are then fewer
 * samples, which weigh more, where otherwise they would be lost or their stacks cut.
 *
 * It depends only on earlier samples, which keeps the choice of a sleep unbiased.
 */
#pragma once

#include "daemon/sample/walker/sleeps.bpf.h"

/* A CPU may be this far ahead of its rate of samples, and BURST_SAMPLES_MIN samples at least. */
#define BURST_NS 250000000ULL
/* The threshold is halved for each such time that a CPU stays within its rate. */
#define CALM_NS 100000000ULL

enum {
	BURST_SAMPLES_MIN = 16
};

struct pace {
	/* When the samples so far would end, if they were taken at the allowed rate. */
	__u64 due_ns;
	/* Above THRESHOLD_SHIFT_MIN. */
	__u64 doublings;
	/*
	 * The bytes sent since the daemon's latest drain, and between that and the one before. A
	 * drain leaves what comes while it runs, so both may still be in the ring.
	 */
	__u64 sent;
	__u64 sent_earlier;
	/* The value in drains that those go by, and the least shift that they call for. */
	__u64 drain;
	__u64 ring_shift;
};

static __always_inline void *only_value(void *map)
{
	const __u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

static __always_inline void pace_review_ring(struct pace *pace,
                                             const struct offcpu_settings *limits)
{
	const __u64 *drain = only_value(&drains);

	if (drain && *drain != pace->drain) {
		pace->sent_earlier = *drain == pace->drain + 1 ? pace->sent : 0;
		pace->sent = 0;
		pace->drain = *drain;
	}
	pace->ring_shift = offcpu_backlog_shift(pace->sent + pace->sent_earlier, limits->ring_size);
}

static __always_inline __u64 pace_shift(struct pace *pace, const struct offcpu_settings *limits,
                                        bool needed_copy, __u64 now_ns)
{
	if (pace->doublings > 0 && now_ns > pace->due_ns + CALM_NS) {
		const __u64 halvings = (now_ns - pace->due_ns) / CALM_NS;

		pace->doublings -= halvings < pace->doublings ? halvings : pace->doublings;
		pace->due_ns = now_ns;
	}

	__u64 shift = THRESHOLD_SHIFT_MIN + pace->doublings;

	if (shift < pace->ring_shift)
		pace_review_ring(pace, limits);
	if (shift < pace->ring_shift)
		shift = pace->ring_shift;
	if (needed_copy && shift < limits->copy_shift)
		shift = limits->copy_shift;
	return AT_MOST(shift, THRESHOLD_SHIFT_MAX);
}

/* For each sample. The rate is held by a leaky bucket. */
static __always_inline void pace_charge(struct pace *pace, const struct offcpu_settings *limits,
                                        __u64 size, __u64 now_ns)
{
	const __u64 least_ns = BURST_SAMPLES_MIN * limits->interval_ns;
	const __u64 burst_ns = least_ns > BURST_NS ? least_ns : BURST_NS;

	pace_review_ring(pace, limits);
	pace->sent += size;
	pace->due_ns = (pace->due_ns > now_ns ? pace->due_ns : now_ns) + limits->interval_ns;
	if (pace->due_ns - now_ns <= burst_ns)
		return;
	/* The new threshold gets a few samples to prove itself. */
	pace->due_ns -= least_ns / 2;
	if (THRESHOLD_SHIFT_MIN + pace->doublings < THRESHOLD_SHIFT_MAX)
		pace->doublings++;
}
