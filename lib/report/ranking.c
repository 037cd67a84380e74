#include "lib/report/ranking.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

static int compare_best_first(const void *left, const void *right)
{
	const struct ranked_row *a = left;
	const struct ranked_row *b = right;

	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

static void sort_and_cut(struct ranking *ranking, size_t limit)
{
	qsort(ranking->top, ranking->count, sizeof(*ranking->top), compare_best_first);
	ranking->omitted += ranking->count - MIN(ranking->count, limit);
	ranking->count = MIN(ranking->count, limit);
}

int ranking_init(struct ranking *ranking, const struct hashmap *rows, ranking_score score,
                 size_t limit)
{
	const size_t capacity = 2 * MIN(rows->count, limit) + 1;

	*ranking = (struct ranking){ .rows = rows, .top = calloc(capacity, sizeof(*ranking->top)) };
	if (!ranking->top)
		return -ENOMEM;
	for (uint32_t i = 0; i < rows->count; i++) {
		const struct ranked_row row = { score(hashmap_at(rows, i)), i };

		if (row.score < 0)
			continue;
		/* Once rows have been cut off, a new row must score above the last one kept. */
		if (ranking->omitted > 0 && row.score <= ranking->top[limit - 1].score) {
			ranking->omitted++;
			continue;
		}
		ranking->top[ranking->count++] = row;
		if (ranking->count == capacity)
			sort_and_cut(ranking, limit);
	}
	sort_and_cut(ranking, limit);
	return 0;
}

void ranking_deinit(struct ranking *ranking)
{
	free(ranking->top);
	*ranking = (struct ranking){};
}
