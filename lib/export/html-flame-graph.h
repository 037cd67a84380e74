/* The HTML page's flame graph: one tree for each event, pruned to a size that a browser handles. */
#pragma once

#include "lib/export/flame-graph.h"

/* Writes the members "labels", "frames" and "framesLeftOut" of PageData in page/types.js. */
int html_flame_graph_write(const struct stack_profile *stacks, struct buffer *out);
