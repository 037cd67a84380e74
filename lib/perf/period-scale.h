/*
 * Makes up for multiplexing. An event that takes turns on a counter samples only during its turns,
 * so each period stands for more: by the time that it was enabled over the time that it ran.
 *
 * The factor follows the last round of reading, so that it is that of the samples in hand. A wait
 * too long to be a turn is not made up for, since no sample says what went on meanwhile.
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
	/* The running time that the ratio rests on, up to the least that makes it steady. */
	uint64_t observed_ns;
	/* All the waiting that has been made up for. */
	uint64_t scaled_ns;
};

void period_scale_update(struct period_scale *scale, uint64_t enabled_ns, uint64_t running_ns,
                         uint64_t now_ns);

static inline uint64_t period_scale_apply(const struct period_scale *scale, uint64_t period)
{
	const double missed = (double)period * scale->wait_ratio + 0.5;

	return period + (missed < 0x1p62 ? (uint64_t)missed : UINT64_C(1) << 62);
}
