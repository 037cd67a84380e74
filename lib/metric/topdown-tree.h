/*
 * The top-down tree of a processor, for 'pmuctl topdown'. The method divides the pipeline's slots
 * among four nodes, and each node's share among its children. The tree is Intel's where its tables
 * have one, and otherwise the two levels that the presets have.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/event/encoder.h"

/*
 * Writes the members of the reply to io.pmud.events.GetTopdown. With built_in, the tables are not
 * looked at. Fails with -ENODEV if the processor lacks the events for level 1.
 */
int topdown_tree_write(struct buffer *out, const struct pmud_encoder *encoder, bool built_in,
                       struct pmud_error *error);
