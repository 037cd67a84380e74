/* Converts between the two clocks so that one moment always gives the same result. */
#pragma once

#include "lib/base/clock.h"

/*
 * CLOCK_REALTIME less CLOCK_MONOTONIC, to the nanosecond. It changes only when the clock is set.
 * The precise clocks move on between two reads, but the coarse ones stand still within a tick.
 */
static inline uint64_t realtime_offset_ns(void)
{
	for (;;) {
		const uint64_t monotonic_ns = clock_now_ns(CLOCK_MONOTONIC_COARSE);
		const uint64_t realtime_ns = clock_now_ns(CLOCK_REALTIME_COARSE);

		if (clock_now_ns(CLOCK_MONOTONIC_COARSE) == monotonic_ns)
			return realtime_ns - monotonic_ns;
	}
}
