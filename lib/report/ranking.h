/* The top rows of a table, by a score. Ties keep the table's order. */
#pragma once

#include "lib/base/hashmap.h"

struct ranking {
	const struct hashmap *rows;
	struct ranked {
		double score;
		uint32_t index;
	} * top;
	size_t count;
	/* Rows with a score that did not make it. */
	size_t omitted;
};

/* Below 0 leaves a row out. */
typedef double (*ranking_score)(const void *row);

/* The rows must not change afterwards. Only -ENOMEM. */
int ranking_init(struct ranking *ranking, const struct hashmap *rows, ranking_score score,
                 size_t limit);
void ranking_deinit(struct ranking *ranking);

static inline const void *ranking_at(const struct ranking *ranking, size_t place)
{
	return hashmap_at(ranking->rows, ranking->top[place].index);
}
