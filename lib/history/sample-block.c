#include "lib/history/sample-block.h"

#include "lib/base/cleanup.h"
#include "lib/codec/data-src.h"

#include <math.h>
#include <sys/param.h>

enum {
	/* There may be thousands of small blocks at once. */
	FIRST_SLOTS = 16,
	/* Rounding merges the latencies that agree in so many leading bits. */
	LATENCY_BITS = 4,
	LINE_SIZE = 64
};

/* The state of sample_block_add(). */
struct block_copy {
	struct sample_block *to;
	const struct sample_block *from;
	const struct block_transform *transform;
	/* The new index of each window, or KEPT_NONE. */
	uint32_t *windows;
	/* One more than the new index of each node that has been copied, or 0. */
	uint32_t *nodes;
	/* With rounds: the cache lines that keep their addresses. */
	struct hashmap contended;
};

void sample_block_init(struct sample_block *block, struct sample_names *names)
{
	*block = (struct sample_block){
		.names = names,
		.windows = { sizeof(struct sample_window), FIRST_SLOTS },
		.nodes = { sizeof(struct stack_node), FIRST_SLOTS },
		.rows = { sizeof(struct kept_row), FIRST_SLOTS },
	};
}

void sample_block_deinit(struct sample_block *block)
{
	hashmap_deinit(&block->windows);
	hashmap_deinit(&block->nodes);
	hashmap_deinit(&block->rows);
}

void sample_window_merge(struct sample_window *sum, const struct sample_window *window)
{
	const bool is_same_part = sum->to_ns == 0 || sample_window_part_middle(sum) ==
	                                                     sample_window_part_middle(window);

	sum->from_ns = sum->to_ns > 0 ? MIN(sum->from_ns, window->from_ns) : window->from_ns;
	sum->to_ns = MAX(sum->to_ns, window->to_ns);
	for (size_t i = 0; i < N_WINDOW_SUMS; i++)
		sum->sums[i] += window->sums[i];
	sum->sums[WINDOW_PART_NS] = is_same_part ? window->sums[WINDOW_PART_NS] : 0;
	sum->slowdown = MAX(sum->slowdown, window->slowdown);
	sum->flags |= window->flags;
	sum->problem = window->problem ?: sum->problem;
}

uint32_t sample_block_add_window(struct sample_block *block, uint32_t set, uint64_t cell,
                                 const struct sample_window *window)
{
	struct sample_window *sum = hashmap_ensure(&block->windows, set, cell);

	if (!sum) {
		block->names->failed = true;
		return 0;
	}
	sample_window_merge(sum, window);
	return hashmap_index(&block->windows, sum);
}

uint32_t sample_block_add_node(struct sample_block *block, uint32_t caller, uint32_t location)
{
	const struct stack_node *node = hashmap_ensure(&block->nodes, caller, location);

	if (!node)
		block->names->failed = true;
	return node ? (uint32_t)(node - sample_block_node(block, 0)) : 0;
}

static uint64_t latency_class_of(const struct sample_block *block, const struct kept_row *row)
{
	if (row->type != ROW_SAMPLES || row->latency_sum <= 0)
		return row->latency_sum > 0;

	const uint64_t latency = (uint64_t)fmin(kept_row_latency(row) + 0.5, 0x1p62) ?: 1;
	const int spare_bits = 64 - __builtin_clzll(latency) - LATENCY_BITS;

	if (!(sample_block_window(block, row->window)->flags & WINDOW_ROUNDED) || spare_bits <= 0)
		return latency;
	return latency >> spare_bits << spare_bits;
}

void sample_block_add_row(struct sample_block *block, struct kept_row *row)
{
	if (block->names->failed)
		return;
	row->latency_class = latency_class_of(block, row);

	struct kept_row *sum =
		kept_table_ensure(&block->rows, row, offsetof(struct kept_row, count));

	if (!sum) {
		block->names->failed = true;
		return;
	}
	sum->count += row->count;
	sum->events += row->events;
	sum->squares += row->squares;
	sum->latency_sum += row->latency_sum;
}

bool kept_row_is_notable(const struct kept_row *row)
{
	if (row->detail == 0)
		return false;
	if (row->type != ROW_SAMPLES) {
		const struct branch branch = branch_from_flags(0, 0, row->detail);

		return branch.mispredicted || branch.aborted;
	}

	const struct memory_access access = data_src_classify(row->detail);

	return access.hitm || access.peer;
}

static void block_copy_deinit(struct block_copy *copy)
{
	free(copy->windows);
	free(copy->nodes);
	hashmap_deinit(&copy->contended);
}

bool block_transform_spans(const struct block_transform *transform,
                           const struct sample_window *window)
{
	const uint64_t middle_ns = transform->by_parts ? sample_window_part_middle(window)
	                                               : sample_window_middle(window);

	return middle_ns >= transform->from_ns &&
	       (transform->to_ns == 0 || middle_ns < transform->to_ns);
}

static uint32_t copy_window(const struct block_copy *copy, struct sample_window window)
{
	const struct block_transform *transform = copy->transform;
	const uint64_t middle_ns = sample_window_middle(&window);

	if (!block_transform_spans(transform, &window))
		return KEPT_NONE;
	if (transform->accepts &&
	    !transform->accepts(transform->userdata, sample_block_set(copy->from, &window)))
		return KEPT_NONE;
	if (transform->redacts) {
		window.flags |= WINDOW_REDACTED;
		window.sums[WINDOW_LOST] = window.sums[WINDOW_LOST] > 0;
		window.sums[WINDOW_THROTTLED] = window.sums[WINDOW_THROTTLED] > 0;
		window.sums[WINDOW_LOST_RECORDS] = window.sums[WINDOW_LOST_RECORDS] > 0;
	}
	if (transform->drops_profiles) {
		struct kept_set set = *sample_block_set(copy->from, &window);

		set.profiles = sample_names_text(copy->to->names, "");
		window.key.a = sample_names_add_set(copy->to->names, &set);
		if (copy->to->names->failed)
			return KEPT_NONE;
	}

	const uint64_t width_ns =
		transform->width_at ? transform->width_at(transform->userdata, window.to_ns) : 0;
	const uint64_t cell = width_ns > 0 ? middle_ns - middle_ns % width_ns
	                                   : sample_window_part_middle(&window);

	return sample_block_add_window(copy->to, (uint32_t)window.key.a, cell, &window);
}

static bool is_hidden(const struct block_copy *copy, uint32_t node)
{
	return copy->transform->redacts &&
	       sample_names_is_kernel(copy->to->names,
	                              (uint32_t)sample_block_node(copy->from, node)->key.b);
}

static uint32_t caller_of(const struct block_copy *copy, uint32_t node)
{
	return (uint32_t)sample_block_node(copy->from, node)->key.a;
}

static uint32_t copy_node(const struct block_copy *copy, uint32_t caller, uint32_t node)
{
	const uint32_t location = (uint32_t)sample_block_node(copy->from, node)->key.b;

	return sample_block_add_node(copy->to, caller,
	                             sample_names_location(copy->to->names, location)->twin);
}

/* Leaves out the hidden frames, so the result may be KEPT_NONE. */
static uint32_t copy_stack(const struct block_copy *copy, uint32_t node)
{
	uint32_t path[SAMPLE_DEPTH_MAX];
	size_t depth = 0;

	for (; node != KEPT_NONE && copy->nodes[node] == 0; node = caller_of(copy, node))
		path[depth++] = node;

	uint32_t result = node == KEPT_NONE ? KEPT_NONE : copy->nodes[node] - 1;

	while (depth-- > 0) {
		if (!is_hidden(copy, path[depth]))
			result = copy_node(copy, result, path[depth]);
		copy->nodes[path[depth]] = result + 1;
	}
	return result;
}

/* The one place that stands for all of the kernel's code, or for all that is not mapped. */
static uint32_t hidden_location(struct sample_names *names, bool is_kernel)
{
	const struct kept_file kernel = {
		.kind = DSO_KERNEL,
		.path = sample_names_text(names, "[kernel.kallsyms]"),
		.note = sample_names_text(names,
		                          "No symbols for [kernel.kallsyms]: only root and the "
		                          "group pmud see the kernel's addresses."),
	};
	const struct kept_file unmapped = { .flags = KEPT_FILE_UNMAPPED };

	return sample_names_add_offset(
		names, sample_names_add_file(names, is_kernel ? &kernel : &unmapped), 0);
}

static void redact_samples(const struct block_copy *copy, struct kept_row *row)
{
	struct sample_names *names = copy->to->names;
	const uint32_t leaf = row->node;
	const bool in_user_mode = row->mode == CPUMODE_USER;

	if (in_user_mode && !is_hidden(copy, leaf))
		row->node = copy_stack(copy, leaf);
	else
		row->node =
			sample_block_add_node(copy->to, copy_stack(copy, caller_of(copy, leaf)),
		                              hidden_location(names, row->mode == CPUMODE_KERNEL));
	if (!in_user_mode || row->address > INT64_MAX ||
	    (row->data != KEPT_NONE && !names->failed &&
	     sample_names_is_kernel(names, row->data))) {
		row->data = KEPT_NONE;
		row->address = 0;
	}
}

/* KEPT_NONE if the branch is hidden. If only the branch before it is, that is left out. */
static uint32_t copy_branch(const struct block_copy *copy, uint32_t target)
{
	const uint32_t source = caller_of(copy, target);
	const uint32_t older = caller_of(copy, source);

	if (is_hidden(copy, target) || is_hidden(copy, source))
		return KEPT_NONE;
	if (older != KEPT_NONE &&
	    (is_hidden(copy, older) || is_hidden(copy, caller_of(copy, older))))
		return copy_node(copy, copy_node(copy, KEPT_NONE, source), target);
	return copy_stack(copy, target);
}

/* It is the same in every process that shares the line. Lines of different processes may match. */
static uint64_t line_of(const struct sample_names *names, const struct kept_row *row)
{
	return (row->address + sample_names_location(names, row->data)->key.b) / LINE_SIZE;
}

static int find_contended(struct block_copy *copy)
{
	for (size_t i = 0; i < copy->from->rows.count; i++) {
		const struct kept_row *row = hashmap_at(&copy->from->rows, i);

		if (row->count > 0 && row->data != KEPT_NONE && kept_row_is_notable(row) &&
		    !hashmap_ensure(&copy->contended, line_of(copy->to->names, row), 0))
			return -ENOMEM;
	}
	return 0;
}

static void round_row(const struct block_copy *copy, struct kept_row *row)
{
	struct sample_names *names = copy->to->names;

	if (row->type != ROW_SAMPLES || (row->data == KEPT_NONE && row->latency_sum <= 0))
		return;
	sample_block_window(copy->to, row->window)->flags |= WINDOW_ROUNDED;
	if (row->data == KEPT_NONE || hashmap_get(&copy->contended, line_of(names, row), 0))
		return;
	row->address = 0;
	row->data = sample_names_add_offset(
		names, (uint32_t)sample_names_location(names, row->data)->key.a, 0);
}

static void copy_row(const struct block_copy *copy, struct kept_row row)
{
	row.window = copy->windows[row.window];
	if (row.count == 0 || row.window == KEPT_NONE)
		return;
	if (row.type == ROW_BRANCHES)
		row.node = copy_branch(copy, row.node);
	else if (copy->transform->redacts)
		redact_samples(copy, &row);
	else
		row.node = copy_stack(copy, row.node);
	if (copy->transform->rounds)
		round_row(copy, &row);
	if (row.node != KEPT_NONE)
		sample_block_add_row(copy->to, &row);
}

int sample_block_add(struct sample_block *block, const struct sample_block *other,
                     const struct block_transform *transform)
{
	_cleanup_(block_copy_deinit) struct block_copy copy = {
		.to = block,
		.from = other,
		.transform = transform,
		.windows = calloc(other->windows.count + 1, sizeof(uint32_t)),
		.nodes = calloc(other->nodes.count + 1, sizeof(uint32_t)),
		.contended = HASHMAP_OF(struct hash_key),
	};

	if (!copy.windows || !copy.nodes || (transform->rounds && find_contended(&copy) < 0))
		return -ENOMEM;
	for (size_t i = 0; i < other->windows.count; i++)
		copy.windows[i] = copy_window(&copy, *sample_block_window(other, i));
	for (size_t i = 0; i < other->rows.count && !block->names->failed; i++)
		copy_row(&copy, *(const struct kept_row *)hashmap_at(&other->rows, i));
	return block->names->failed ? -ENOMEM : 0;
}

int sample_block_rewrite(struct sample_block *block, const struct block_transform *transform)
{
	_cleanup_(sample_block_deinit) struct sample_block old = *block;

	sample_block_init(block, old.names);
	return sample_block_add(block, &old, transform);
}

uint32_t *sample_block_rank_nodes(const struct sample_block *block, uint32_t *ret_count)
{
	const uint32_t count = (uint32_t)block->nodes.count;
	/* First the size of each subtree, and then the rank that its next child gets. */
	_cleanup_free_ uint32_t *next = calloc(count + 1, sizeof(*next));
	uint32_t *ranks = next ? calloc(count + 1, sizeof(*ranks)) : NULL;

	if (!ranks)
		return NULL;
	for (size_t i = 0; i < block->rows.count; i++)
		ranks[((const struct kept_row *)hashmap_at(&block->rows, i))->node] = true;
	for (uint32_t i = count; i-- > 0;) {
		const uint32_t caller = (uint32_t)sample_block_node(block, i)->key.a;

		if (ranks[i] || next[i] > 0)
			next[i]++;
		if (caller != KEPT_NONE)
			next[caller] += next[i];
	}

	*ret_count = 0;
	for (uint32_t i = 0; i < count; i++) {
		const uint32_t caller = (uint32_t)sample_block_node(block, i)->key.a;
		uint32_t *rank = caller == KEPT_NONE ? ret_count : &next[caller];

		ranks[i] = next[i] > 0 ? *rank : KEPT_NONE;
		*rank += next[i];
		next[i] = ranks[i] + 1;
	}
	return ranks;
}

void sample_block_bounds(const struct sample_block *block, uint64_t *ret_from_ns,
                         uint64_t *ret_to_ns)
{
	*ret_from_ns = UINT64_MAX;
	*ret_to_ns = 0;
	for (size_t i = 0; i < block->windows.count; i++) {
		*ret_from_ns = MIN(*ret_from_ns, sample_block_window(block, i)->from_ns);
		*ret_to_ns = MAX(*ret_to_ns, sample_block_window(block, i)->to_ns);
	}
}
