/* The HTML page's flame graph: one tree for each event, pruned to a size that a browser handles. */
#pragma once

#include "lib/export/flame-graph.h"

/*
 * Writes the members "labels", "frames" and "framesLeftOut". frames gets, for each of the profile's
 * sums, the index of the frame at which it ends. If that was left out, it gets -1 less the index of
 * its nearest ancestor. Fails only with -ENOMEM.
 */
int html_flame_graph_write(const struct stack_profile *stacks, struct buffer *out, int64_t *frames);
