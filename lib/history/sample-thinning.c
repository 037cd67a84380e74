#include "lib/history/sample-thinning.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/base/sort.h"

#include <math.h>
#include <sys/param.h>

enum {
	/* A branches report is mostly made from the rows of branches, so those get more room. */
	BRANCH_PRIORITY = 3,
	WINDOW_ROWS_MIN = 16
};

/* The sums over the rows of one event and type, which are the key. */
struct row_totals {
	struct hash_key key;
	double count;
	double events;
	double latency;
	double notable;
};

struct row_candidate {
	struct kept_row *row;
	/* Totals stay exact within a group. */
	uint64_t group;
	uint32_t rank;
	/* How much it matters, and then its chance to stay. */
	double chance;
	/* What it is scaled by, or 0 if it goes. */
	double factor;
};

static double share(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

static int weigh(struct row_candidate *candidates, size_t count)
{
	_cleanup_(hashmap_deinit) struct hashmap sums = HASHMAP_OF(struct row_totals);

	for (size_t i = 0; i < count; i++) {
		const struct kept_row *row = candidates[i].row;
		struct row_totals *totals = hashmap_ensure(&sums, row->event, row->type);
		const bool is_notable = kept_row_is_notable(row);

		if (!totals)
			return -ENOMEM;
		totals->count += (double)row->count;
		totals->events += (double)row->events;
		totals->latency += row->latency_sum;
		totals->notable += is_notable ? (double)row->count : 0;
		candidates[i].group = (uint64_t)row->window << 32 |
		                      (uint64_t)hashmap_index(&sums, totals) << 1 | is_notable;
	}
	for (size_t i = 0; i < count; i++) {
		const struct kept_row *row = candidates[i].row;
		const struct row_totals *totals = hashmap_get(&sums, row->event, row->type);
		const bool is_notable = candidates[i].group & 1;

		candidates[i].chance = share((double)row->count, totals->count) +
		                       share((double)row->events, totals->events) +
		                       share(row->latency_sum, totals->latency) +
		                       share(is_notable ? (double)row->count : 0, totals->notable);
		if (row->type == ROW_BRANCHES)
			candidates[i].chance *= BRANCH_PRIORITY;
	}
	return 0;
}

/* Finds the weight from which a row is certain to stay, so that the chances add up to rows_max. */
static void set_chances(struct row_candidate *candidates, size_t count, size_t rows_max)
{
	double threshold = INFINITY;

	for (size_t before = SIZE_MAX;;) {
		size_t n_certain = 0;
		double rest = 0;

		for (size_t i = 0; i < count; i++) {
			if (candidates[i].chance >= threshold)
				n_certain++;
			else
				rest += candidates[i].chance;
		}
		if (n_certain >= rows_max || (before != SIZE_MAX && n_certain <= before))
			break;
		before = n_certain;
		threshold = rest / (double)(rows_max - n_certain);
	}
	for (size_t i = 0; i < count; i++)
		candidates[i].chance = fmin(candidates[i].chance / threshold, 1);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct row_candidate *a = left;
	const struct row_candidate *b = right;

	if (a->group != b->group)
		return compare_numbers(a->group, b->group);
	if (a->row->detail != b->row->detail)
		return compare_numbers(a->row->detail, b->row->detail);
	if (a->rank != b->rank)
		return compare_numbers(a->rank, b->rank);
	return compare_numbers(a->row->latency_class, b->row->latency_class)
	               ?: compare_numbers(a->row->task, b->row->task);
}

/* Systematic sampling. start is from 0 up to 1. Returns how many rows stay. */
static size_t pick(struct row_candidate *group, size_t count, double start)
{
	double sum = 0;
	size_t n_picked = 0;

	for (size_t i = 0; i < count; i++)
		sum += group[i].chance;

	const double step = sum / fmax(round(sum), 1);
	double next = start * step;

	sum = 0;
	for (size_t i = 0; i < count; i++) {
		sum += group[i].chance;
		while (next < sum) {
			group[i].factor += step / group[i].chance;
			next += step;
		}
		n_picked += group[i].factor > 0;
	}
	return n_picked;
}

/* Shares a whole number out in proportion to weights, one after the other, so that all is given. */
struct apportionment {
	uint64_t total;
	double weights;
	uint64_t given;
	double weights_given;
};

static uint64_t apportion(struct apportionment *whole, double weight, double start)
{
	whole->weights_given += weight;

	const double due =
		whole->weights_given * share((double)whole->total, whole->weights) + start;
	const bool is_all = whole->weights_given >= whole->weights || due >= (double)whole->total;
	const uint64_t part =
		(is_all ? whole->total : MAX((uint64_t)due, whole->given)) - whole->given;

	whole->given += part;
	return part;
}

/* The samples that a row stands for, besides the one that it needs to exist. */
static double extra_samples(const struct row_candidate *candidate)
{
	return fmax(candidate->factor * (double)candidate->row->count - 1, 0x1p-20);
}

static void scale_counts(struct row_candidate *group, size_t count, size_t n_picked, double start)
{
	struct apportionment samples = {};

	for (size_t i = 0; i < count; i++) {
		samples.total += group[i].row->count;
		samples.weights += group[i].factor > 0 ? extra_samples(&group[i]) : 0;
	}
	samples.total -= n_picked;
	for (size_t i = 0; i < count; i++) {
		struct kept_row *row = group[i].row;
		const double period = (double)row->events / (double)row->count;

		row->count = group[i].factor > 0
		                     ? 1 + apportion(&samples, extra_samples(&group[i]), start)
		                     : 0;
		/* From here on, factor is the estimate of its events. */
		group[i].factor = period * (double)row->count;
	}
}

static void scale_events(struct row_candidate *group, size_t count)
{
	struct apportionment events = {};

	for (size_t i = 0; i < count; i++) {
		events.total += group[i].row->events;
		events.weights += group[i].factor;
	}
	for (size_t i = 0; i < count; i++) {
		struct kept_row *row = group[i].row;
		const double before = (double)row->events;

		if (row->count == 0)
			continue;
		row->events = apportion(&events, group[i].factor, 0.5);

		const double factor = share((double)row->events, before);

		row->latency_sum *= factor;
		/* The variance of a Horvitz-Thompson estimate, with a chance of 1 / factor. */
		row->squares = factor * (row->squares + before * before * fmax(factor - 1, 0));
	}
}

/* The same block is always thinned in the same way, but no two groups start alike. */
static double random_start(const struct sample_block *block, const struct row_candidate *group,
                           uint64_t salt)
{
	const uint64_t seed =
		hash_add(sample_block_window(block, group->row->window)->from_ns, group->group);

	return (double)(hash_add(hash_add(seed, block->rows.count), salt) >> 32) * 0x1p-32;
}

static void thin_group(const struct sample_block *block, struct row_candidate *group, size_t count)
{
	const size_t n_picked = pick(group, count, random_start(block, group, 0));

	if (n_picked == 0 || n_picked == count)
		return;
	sample_block_window(block, group->row->window)->flags |= WINDOW_THINNED;
	scale_counts(group, count, n_picked, random_start(block, group, 1));
	scale_events(group, count);
}

static int drop_rows(struct sample_block *block, size_t rows_max)
{
	_cleanup_free_ struct row_candidate *candidates =
		calloc(block->rows.count + 1, sizeof(*candidates));
	_cleanup_free_ uint32_t *ranks = sample_block_rank_nodes(block, &(uint32_t){ 0 });
	size_t count = 0;

	if (!candidates || !ranks)
		return -ENOMEM;
	for (size_t i = 0; i < block->rows.count; i++) {
		candidates[i].row = hashmap_at(&block->rows, i);
		candidates[i].rank = ranks[candidates[i].row->node];
	}
	if (weigh(candidates, block->rows.count) < 0)
		return -ENOMEM;
	set_chances(candidates, block->rows.count, rows_max);

	for (size_t i = 0; i < block->rows.count; i++)
		if (candidates[i].chance < 1 && candidates[i].row->count > 0)
			candidates[count++] = candidates[i];
	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && candidates[end].group == candidates[first].group)
			end++;
		thin_group(block, candidates + first, end - first);
	}
	return 0;
}

static bool has_data(const struct sample_block *block)
{
	for (size_t i = 0; i < block->rows.count; i++)
		if (((const struct kept_row *)hashmap_at(&block->rows, i))->data != KEPT_NONE)
			return true;
	return false;
}

int sample_block_thin(struct sample_block *block, size_t rows_max)
{
	if (block->rows.count > rows_max && has_data(block) &&
	    sample_block_rewrite(block, &(struct block_transform){ .rounds = true }) < 0)
		return -ENOMEM;
	if (block->rows.count <= rows_max)
		return 0;
	if (drop_rows(block, MAX(rows_max, 1)) < 0)
		return -ENOMEM;
	return sample_block_rewrite(block, &(struct block_transform){});
}

static uint64_t given_width(const void *width_ns, uint64_t end_ns)
{
	return *(const uint64_t *)width_ns;
}

int sample_block_shrink(struct sample_block *block, size_t rows_max)
{
	/* Each divides the next, and they include those of sample-upkeep.c. */
	static const uint64_t widths_s[] = { 30, 60, 300, 900, 3600, 21600, 86400 };

	for (size_t i = 0; i < ARRAY_SIZE(widths_s) && block->rows.count > rows_max &&
	                   block->windows.count > MAX(rows_max / WINDOW_ROWS_MIN, 1);
	     i++) {
		const uint64_t width_ns = widths_s[i] * NS_PER_S;
		const struct block_transform merge = { .width_at = given_width,
			                               .userdata = &width_ns };

		if (sample_block_rewrite(block, &merge) < 0)
			return -ENOMEM;
	}
	return sample_block_thin(block, rows_max);
}
