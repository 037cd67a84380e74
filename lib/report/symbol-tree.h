/*
 * The call trees of a stacks report. Where a call_tree has a node for each address, these have one
 * for each function on a path. "tree" leads from the outermost callers to their callees, and
 * "callers" from the sampled functions to their callers.
 *
 * A sample is counted in one path of each tree. Recursion shortens that path, but never removes a
 * function from it, changes its ends, or makes up a call.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/report/call-tree.h"

/*
 * Writes both members, once the locations are resolved. Each shows at most paths_max paths. Fails
 * only with -ENOMEM.
 */
int symbol_tree_write(const struct call_tree *calls, const struct symbolizer *symbolizer,
                      size_t paths_max, struct buffer *out);
