/*
 * Scales sample periods for multiplexing. A multiplexed event samples only while it is on a
 * counter, so each period is multiplied by the time that the event was enabled over the time that
 * it ran.
 *
 * The factor comes from the last round of reading the ring, so that it fits the samples of that
 * round. A wait too long to be due to rotation is not scaled for, since no sample says what went on
 * meanwhile.
 */
#pragma once

#include <stdint.h>

/* Zeroed at first. */
struct period_scale {
	/* As of the last update: the kernel's sums since the open, and CLOCK_MONOTONIC. */
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t updated_ns;
	/* The time waited for each unit of time run, lately: the factor less one. */
	double wait_ratio;
	/* The running time that the ratio was measured over, capped at what makes it steady. */
	uint64_t observed_ns;
	/* The sum of the waits that have been scaled for. */
	uint64_t scaled_ns;
};

void period_scale_update(struct period_scale *scale, uint64_t enabled_ns, uint64_t running_ns,
                         uint64_t now_ns);

static inline uint64_t period_scale_apply(const struct period_scale *scale, uint64_t period)
{
	const double missed = (double)period * scale->wait_ratio + 0.5;

	return period + (missed < 0x1p62 ? (uint64_t)missed : UINT64_C(1) << 62);
}
