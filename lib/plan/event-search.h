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
 * Writes the JSON member "events" of the reply to io.pmud.events.List. The pattern may be empty. An
 * entry matches if each word of the pattern occurs in its name or description, equals its PMU, or
 * is a glob that matches its name.
 */
int event_search_write_json(struct buffer *out, const struct planner *planner, const char *pattern,
                            struct pmud_error *error);
