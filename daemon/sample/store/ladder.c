#include "daemon/sample/store/ladder.h"

#include "lib/base/array.h"

#include <errno.h>
#include <stdlib.h>

void ladder_deinit(struct ladder *ladder)
{
	free(ladder->rungs);
	*ladder = (struct ladder){};
}

static void put(struct ladder *ladder, struct rung *rung, size_t place)
{
	ladder->rungs[place] = rung;
	rung->place = place;
}

/* Finds the rung its place, starting from a hole at that one. */
static void settle(struct ladder *ladder, struct rung *rung, size_t at)
{
	struct rung **rungs = ladder->rungs;

	for (; at > 0 && rungs[(at - 1) / 2]->bytes < rung->bytes; at = (at - 1) / 2)
		put(ladder, rungs[(at - 1) / 2], at);
	for (size_t child = 2 * at + 1; child < ladder->count; at = child, child = 2 * at + 1) {
		if (child + 1 < ladder->count && rungs[child + 1]->bytes > rungs[child]->bytes)
			child++;
		if (rungs[child]->bytes <= rung->bytes)
			break;
		put(ladder, rungs[child], at);
	}
	put(ladder, rung, at);
}

int ladder_add(struct ladder *ladder, struct rung *rung)
{
	if (!ARRAY_APPEND(ladder->rungs, ladder->count))
		return -ENOMEM;
	settle(ladder, rung, ladder->count - 1);
	return 0;
}

void ladder_remove(struct ladder *ladder, const struct rung *rung)
{
	struct rung *last = ladder->rungs[--ladder->count];

	if (last != rung)
		settle(ladder, last, rung->place);
}

void ladder_resize(struct ladder *ladder, struct rung *rung, size_t bytes)
{
	rung->bytes = bytes;
	settle(ladder, rung, rung->place);
}
