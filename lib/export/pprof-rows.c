#include "lib/export/pprof-rows.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/base/sort.h"

#include <errno.h>

/* The weight of a group is raised by this factor until the rows are few enough. */
#define WEIGHT_STEP 1.1

struct thinning {
	const struct pprof_rows *rows;
	/* For each row, its share of its event's periods or of its latency, whichever is larger. */
	double *weights;
	/* A row of this weight stays as it is, and a group ends when it has reached it. */
	double group_weight;
	bool keeps_labels;
	uint64_t seed;
};

/* Light rows that become one. */
struct row_group {
	/* NULL while the group is empty. */
	const struct pprof_row *picked;
	/* The index in the result of the row that stands for the group. */
	size_t index;
	double weight;
};

void pprof_rows_deinit(struct pprof_rows *rows)
{
	free(rows->items);
	*rows = (struct pprof_rows){};
}

static int compare_rows(const void *left, const void *right)
{
	const struct pprof_row *a = left;
	const struct pprof_row *b = right;
	int order = compare_numbers(a->event, b->event);

	if (order == 0)
		order = a->is_misprediction - b->is_misprediction;
	if (order == 0)
		order = compare_numbers(a->labels, b->labels);
	return order != 0 ? order : compare_numbers(a->place, b->place);
}

static bool have_same_types(const struct pprof_row *a, const struct pprof_row *b)
{
	return a->event == b->event && a->is_misprediction == b->is_misprediction;
}

/* The index after the last row that has the sample types of the one at first. */
static size_t end_of_types(const struct pprof_rows *rows, size_t first)
{
	size_t end = first;

	while (end < rows->count && have_same_types(&rows->items[first], &rows->items[end]))
		end++;
	return end;
}

static void weigh_rows(const struct pprof_rows *rows, double *weights)
{
	for (size_t first = 0, end = 0; first < rows->count; first = end) {
		/* They start at 1, so that neither is 0. */
		double events = 1;
		double latency = 1;

		end = end_of_types(rows, first);
		for (size_t i = first; i < end; i++) {
			events += (double)rows->items[i].events;
			latency += rows->items[i].latency;
		}
		for (size_t i = first; i < end; i++)
			weights[i] = MAX((double)rows->items[i].events / events,
			                 rows->items[i].latency / latency);
	}
}

static size_t count_label_sets(const struct pprof_rows *rows)
{
	size_t count = 1;

	for (size_t i = 1; i < rows->count; i++)
		count += !have_same_types(&rows->items[i - 1], &rows->items[i]) ||
		         rows->items[i - 1].labels != rows->items[i].labels;
	return count;
}

static bool may_join(const struct thinning *thinning, const struct row_group *group,
                     const struct pprof_row *row)
{
	return group->picked && group->weight < thinning->group_weight &&
	       have_same_types(group->picked, row) &&
	       (!thinning->keeps_labels || group->picked->labels == row->labels);
}

/* Adds a row to the sum of its group. Whichever row is picked gives the sum its stack. */
static void join(struct row_group *group, struct pprof_row *sum, const struct pprof_row *row,
                 uint64_t random)
{
	sum->count += row->count;
	sum->events += row->events;
	sum->latency += row->latency;
	if (sum->events > 0 && random % sum->events < row->events) {
		group->picked = row;
		sum->labels = row->labels;
		sum->place = row->place;
	}
}

/* out has room for all rows. Returns how many it got. */
static size_t merge_light_rows(const struct thinning *thinning, struct pprof_row *out)
{
	struct row_group group = {};
	uint64_t random = thinning->seed;
	size_t count = 0;

	for (size_t i = 0; i < thinning->rows->count; i++) {
		const struct pprof_row *row = &thinning->rows->items[i];
		const double weight = thinning->weights[i];

		random = hash_add(random, i);
		if (weight >= thinning->group_weight) {
			out[count++] = *row;
		} else if (may_join(thinning, &group, row)) {
			join(&group, &out[group.index], row, random);
			group.weight += weight;
		} else {
			group = (struct row_group){ row, count, weight };
			out[count++] = *row;
		}
	}
	return count;
}

int pprof_rows_thin(struct pprof_rows *rows, size_t rows_max, uint64_t seed,
                    struct pprof_rows *thinned)
{
	_cleanup_free_ double *weights = calloc(rows->count, sizeof(*weights));

	pprof_rows_deinit(thinned);
	thinned->items = calloc(rows->count, sizeof(*thinned->items));
	if (!weights || !thinned->items)
		return -ENOMEM;
	qsort(rows->items, rows->count, sizeof(*rows->items), compare_rows);
	weigh_rows(rows, weights);

	struct thinning thinning = {
		.rows = rows,
		.weights = weights,
		.group_weight = 1 / (16 * (double)rows->count),
		.keeps_labels = count_label_sets(rows) <= rows_max / 2,
		.seed = seed,
	};

	/* The weights of one event add up to at most 2. */
	do {
		thinning.group_weight *= WEIGHT_STEP;
		thinned->count = merge_light_rows(&thinning, thinned->items);
	} while (thinned->count > rows_max && thinning.group_weight < 2);
	return 0;
}
