/* Things whose sizes keep changing, with the largest always at hand: a heap that knows its places.
 */
#pragma once

#include <stddef.h>

/* The first member of what is ranked. */
struct rung {
	size_t bytes;
	size_t place;
};

struct ladder {
	struct rung **rungs;
	size_t count;
};

void ladder_deinit(struct ladder *ladder);

int ladder_add(struct ladder *ladder, struct rung *rung);
void ladder_remove(struct ladder *ladder, const struct rung *rung);

void ladder_resize(struct ladder *ladder, struct rung *rung, size_t bytes);

/* The ladder must not be empty. */
static inline void *ladder_largest(const struct ladder *ladder)
{
	return ladder->rungs[0];
}
