/*
 * 'pmuctl list': finds events, presets and metrics by words, and checks whether this host can count
 * each.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/plan/planner.h"

enum {
	SEARCH_PATTERN_MAX = 256
};

/*
 * Writes the member "events", as io.pmud.events.List has it. Each word of the pattern, which may be
 * empty, must be in the name, the PMU or the description, or be a glob over the name.
 */
int event_search_write_json(struct buffer *out, const struct planner *planner, const char *pattern,
                            struct pmud_error *error);
