/*
 * Scales sample periods for multiplexing. A multiplexed event samples only while it is on a
 * counter, so each period is multiplied by the time that the event was enabled over the time that
 * it ran.
 *
 * The factor is computed for each round of reading the ring (see ring.h), so that it matches the
 * samples of that round. A wait is time spent enabled but not running. A wait that is too long to
 * be due to the kernel's rotation of events is left out of the factor, since no sample shows what
 * ran during it.
 */
#pragma once

#include <stdint.h>

/* Zeroed at first. */
struct period_scale {
	/* As of the last update: the kernel's sums since the open, and CLOCK_MONOTONIC. */
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t updated_ns;
	/* The recent ratio of waiting time to running time, which is the factor minus one. */
	double wait_ratio;
	/* The running time that the ratio was measured over, capped at STEADY_NS. */
	uint64_t observed_ns;
	/* The sum of the waits that the factor has accounted for. */
	uint64_t scaled_ns;
};

void period_scale_update(struct period_scale *scale, uint64_t enabled_ns, uint64_t running_ns,
                         uint64_t now_ns);

static inline uint64_t period_scale_apply(const struct period_scale *scale, uint64_t period)
{
	const double missed = (double)period * scale->wait_ratio + 0.5;

	return period + (missed < 0x1p62 ? (uint64_t)missed : UINT64_C(1) << 62);
}
