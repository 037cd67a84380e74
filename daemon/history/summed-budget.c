#include "daemon/history/summed-budget.h"

#include "lib/base/array.h"
#include "lib/base/sort.h"
#include "lib/history/sample-format.h"
#include "lib/history/sample-thinning.h"

enum share_level {
	BY_SUBTREE,
	BY_STREAM,
	BY_SLOT,
	N_SHARE_LEVELS
};

/* Some of the sorted blocks, which belong together at one level. */
struct block_run {
	struct summed_block **first;
	size_t count;
	size_t bytes;
	/* What it may take. */
	size_t share;
};

struct block_runs {
	struct block_run *items;
	size_t count;
};

int summed_blocks_pack(struct summed_blocks *blocks, struct sample_block *block,
                       struct summed_block like)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {};
	_cleanup_(buffer_deinit) struct buffer packed = {};
	struct history_block encoded = {};

	if (sample_block_encode(block, &bytes, &encoded) < 0 ||
	    summed_compress(bytes.data, bytes.length, &packed) < 0)
		return -ENOMEM;
	like.from_ns = encoded.from_ns;
	like.to_ns = encoded.to_ns;
	like.data = packed.data;
	like.size = packed.length;
	like.is_new = true;
	like.is_removed = false;
	return summed_blocks_add(blocks, &like) ? 0 : -ENOMEM;
}

static int compare_at(const struct summed_budget *budget, const struct summed_block *a,
                      const struct summed_block *b, enum share_level level)
{
	int order = compare_numbers(a->cgroup.subtree, b->cgroup.subtree);

	if (order == 0 && level >= BY_STREAM)
		order = compare_numbers(a->cgroup.id, b->cgroup.id)
		                ?: compare_numbers(a->kind, b->kind);
	if (order == 0 && level >= BY_SLOT)
		order = compare_numbers(a->to_ns / budget->slot_ns, b->to_ns / budget->slot_ns);
	return order;
}

static int compare_blocks(const void *left, const void *right, void *budget)
{
	const struct summed_block *a = *(struct summed_block *const *)left;
	const struct summed_block *b = *(struct summed_block *const *)right;

	return compare_at(budget, a, b, BY_SLOT) ?: compare_numbers(a->from_ns, b->from_ns);
}

static int compare_sizes(const void *left, const void *right)
{
	return compare_numbers(((const struct block_run *)left)->bytes,
	                       ((const struct block_run *)right)->bytes);
}

/* Splits the run at that level, and appends the parts with their shares. */
static int divide(const struct summed_budget *budget, struct block_run whole,
                  enum share_level level, struct block_runs *parts)
{
	const size_t start = parts->count;

	for (size_t i = 0; i < whole.count; i++) {
		if (i == 0 || compare_at(budget, whole.first[i - 1], whole.first[i], level) != 0) {
			if (!ARRAY_APPEND(parts->items, parts->count))
				return -ENOMEM;
			parts->items[parts->count - 1].first = whole.first + i;
		}
		parts->items[parts->count - 1].count++;
		parts->items[parts->count - 1].bytes += summed_block_bytes(whole.first[i]);
	}
	if (parts->count > start)
		qsort(parts->items + start, parts->count - start, sizeof(*parts->items),
		      compare_sizes);
	for (size_t i = start; i < parts->count; i++) {
		parts->items[i].share =
			MIN(parts->items[i].bytes, whole.share / (parts->count - i));
		whole.share -= parts->items[i].share;
	}
	return 0;
}

/* Thins it to well within its share, so that it is some time before it needs that again. */
static int pack_within(struct summed_budget *budget, struct summed_blocks *blocks,
                       struct sample_block *sum, const struct block_run *slot)
{
	const bool is_host = slot->first[0]->cgroup.id == HISTORY_HOST;

	for (;;) {
		if (summed_blocks_pack(blocks, sum, *slot->first[0]) < 0)
			return -ENOMEM;

		struct summed_block *packed = blocks->items[blocks->count - 1];
		const size_t bytes = summed_block_bytes(packed);
		const size_t n_rows = sum->rows.count;

		if (is_host || bytes <= slot->share || slot->bytes <= slot->share)
			return 0;
		packed->is_removed = true;
		if (sample_block_shrink(sum, n_rows * slot->share / bytes * 2 / 3) < 0)
			return -ENOMEM;
		if (sum->rows.count >= n_rows) {
			budget->dropped_ns = MAX(budget->dropped_ns, packed->to_ns);
			return 0;
		}
	}
}

static int merge_slot(struct summed_budget *budget, struct summed_blocks *blocks,
                      const struct block_run *slot)
{
	_cleanup_(sample_names_deinit) struct sample_names names = {};
	_cleanup_(sample_block_deinit) struct sample_block sum = {};
	_cleanup_(buffer_deinit) struct buffer room = {};

	sample_names_init(&names);
	sample_block_init(&sum, &names);
	for (size_t i = 0; i < slot->count; i++) {
		struct history_block stored;

		if (summed_block_expand(slot->first[i], &room, &stored) < 0 ||
		    sample_block_add_stored(&sum, &stored, &(struct block_transform){}) < 0)
			return -ENOMEM;
		slot->first[i]->is_removed = true;
	}
	return pack_within(budget, blocks, &sum, slot);
}

static void runs_deinit(struct block_runs *runs)
{
	free(runs->items);
}

int summed_budget_apply(struct summed_budget *budget, struct summed_blocks *blocks)
{
	_cleanup_free_ struct summed_block **sorted =
		calloc(blocks->count + 1, sizeof(struct summed_block *));
	_cleanup_(runs_deinit) struct block_runs runs = {};
	size_t first = 0;

	if (!sorted || !ARRAY_APPEND(runs.items, runs.count))
		return -ENOMEM;
	for (size_t i = 0; i < blocks->count; i++)
		sorted[i] = blocks->items[i];
	qsort_r(sorted, blocks->count, sizeof(struct summed_block *), compare_blocks, budget);

	/* The runs of each level follow those of the level above. */
	runs.items[0] = (struct block_run){ sorted, blocks->count, blocks->bytes, budget->bytes };
	for (enum share_level level = 0; level < N_SHARE_LEVELS; level++)
		for (const size_t end = runs.count; first < end; first++)
			if (divide(budget, runs.items[first], level, &runs) < 0)
				return -ENOMEM;

	for (const struct block_run *slot = runs.items + first; slot < runs.items + runs.count;
	     slot++)
		if ((slot->bytes > slot->share || slot->count > budget->blocks_max) &&
		    merge_slot(budget, blocks, slot) < 0)
			return -ENOMEM;
	return 0;
}
