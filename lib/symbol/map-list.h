/* The mappings of one address space, in order. A fork shares them until either side changes one. */
#pragma once

#include "lib/symbol/maps.h"

struct layout;

/* NULL is a layout without mappings. */
struct layout *layout_ref(struct layout *layout);
void layout_unref(struct layout *layout);

/* The mapping replaces whatever it overlaps. The layout may move, and is then the caller's alone.
 */
int layout_insert(struct layout **layout, const struct map *mapping);

const struct map *layout_find(struct layout *layout, uint64_t address);
