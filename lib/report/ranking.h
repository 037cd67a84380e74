/* The entries of a hashmap with the highest scores, best first. Ties keep the hashmap's order. */
#pragma once

#include "lib/base/hashmap.h"

struct ranking {
	const struct hashmap *rows;
	struct ranked_row {
		double score;
		uint32_t index;
	} * top;
	size_t count;
	/* Rows that have a score, but were cut off by the limit. */
	size_t omitted;
};

/* A negative score leaves the row out. */
typedef double (*ranking_score)(const void *row);

/* The rows must not change afterwards. Fails only with -ENOMEM. */
int ranking_init(struct ranking *ranking, const struct hashmap *rows, ranking_score score,
                 size_t limit);
void ranking_deinit(struct ranking *ranking);

static inline const void *ranking_at(const struct ranking *ranking, size_t rank)
{
	return hashmap_at(ranking->rows, ranking->top[rank].index);
}
