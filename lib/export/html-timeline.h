/*
 * For the HTML page's timeline: a stack profile whose sums are also divided into slices of time.
 * Slices start short, and are merged whenever there are too many, so memory stays bounded however
 * long the samples go on. A window that a history has kept is never divided.
 */
#pragma once

#include "lib/export/stack-profile.h"

struct html_timeline {
	/* Must be first: a callback casts a pointer to it to a struct html_timeline. */
	struct stack_profile stacks;
	/* Adding this to a record's time gives the clock on which slices start at round times. */
	uint64_t offset_ns;
	uint64_t slice_ns;
	/* The numbers of the first and the last slice, which count from that clock's 0. */
	uint64_t first_slice;
	uint64_t last_slice;
	/* A struct slice_sum by the number of the slice and the index of the stack_sum. */
	struct hashmap sums;
	/* Some sample has no time, so there is no timeline. */
	bool is_timeless;
};

/* Does stack_profile_collect() on timeline->stacks. The timeline must be zeroed. */
int html_timeline_collect(struct html_timeline *timeline, struct export_input *input,
                          struct pmud_error *error);
void html_timeline_deinit(struct html_timeline *timeline);

/*
 * Writes the member "slices", which page/types.js describes. frames is from
 * html_flame_graph_write(), and window is the page's. Fails only with -ENOMEM.
 */
int html_timeline_write(const struct html_timeline *timeline, const int64_t *frames,
                        struct time_span window, struct buffer *out);
