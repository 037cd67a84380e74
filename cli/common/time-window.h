/* The stretch of time that a question is about: --since and --until, or a RANGE. */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

struct time_window {
	/* In CLOCK_REALTIME. 0 leaves that end open: the oldest that is kept, or the present. */
	uint64_t from_ns;
	uint64_t to_ns;
	/*
	 * If the window is simply "the last so long", that span, and otherwise 0. The daemon can
	 * measure it on a clock that is never stepped.
	 */
	uint64_t span_ns;
};

static inline bool time_window_is_given(const struct time_window *window)
{
	return window->from_ns > 0 || window->to_ns > 0;
}

/* The window that ends at the present. */
struct time_window time_window_last(uint64_t span_ns);

/* Writes the members fromNs and toNs of a call, for the ends that are not open. */
void time_window_write(const struct time_window *window, struct buffer *call);

/* The same for a report or an export, which take sinceMs for "the last so long". */
void time_window_write_for_samples(const struct time_window *window, struct buffer *call);
