/* The page's flame graph: a tree for each event, cut down to what a browser handles with ease. */
#pragma once

#include "lib/export/flame-graph.h"

enum {
	HTML_FLAME_FRAMES_MAX = 50000
};

/* Writes the members "labels", "frames" and "framesLeftOut", as page/types.js has them. */
int html_flame_graph_write(const struct stack_profile *stacks, struct buffer *out);
