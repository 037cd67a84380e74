#include "lib/report/branch-hist.h"

#include "lib/base/hash.h"
#include "lib/codec/branch-entry.h"

#define NO_ADDRESS UINT64_MAX
#define NO_BLOCK UINT32_MAX

/* Entries with equal keys count in the same rows, in the same way. */
struct pending_key {
	uint64_t from;
	uint64_t to;
	/* With 1 for any known number of cycles. */
	uint64_t flags;
	/* The source of the next branch, if a block with known cycles ends there, or NO_ADDRESS. */
	uint64_t block_end;
	uint32_t pid;
};

struct pending_branch {
	struct pending_key key;
	/* Indexes into edges, and into blocks or NO_BLOCK. */
	uint32_t edge;
	uint32_t block;
	uint64_t count;
	uint64_t events;
	/* The sums of period times cycles, of the entries and of the blocks at their targets. */
	double cycles;
	double block_cycles;
};

void branch_hist_init(struct branch_hist *hist)
{
	hist->edges = (struct hashmap)HASHMAP_OF(struct branch_edge);
	hist->kinds = (struct hashmap)HASHMAP_OF(struct branch_edge);
	hist->blocks = (struct hashmap)HASHMAP_OF(struct hist_entry);
}

void branch_hist_deinit(struct branch_hist *hist)
{
	hashmap_deinit(&hist->edges);
	hashmap_deinit(&hist->kinds);
	hashmap_deinit(&hist->blocks);
	free(hist->pending);
}

void branch_sums_merge(struct branch_sums *sums, const struct branch_sums *other)
{
	hist_stat_merge(&sums->stat, &other->stat);
	sums->prediction_events += other->prediction_events;
	sums->mispredicted += other->mispredicted;
	sums->mispredicted_events += other->mispredicted_events;
	sums->in_transaction += other->in_transaction;
	sums->aborted += other->aborted;
	sums->aborted_events += other->aborted_events;
}

/* Adds entries that are all like this branch to the rows that find_edge() has made for it. */
static void add_to_edge(struct branch_hist *hist, uint32_t index, const struct branch *branch,
                        const struct hist_stat *stat)
{
	struct branch_edge *edge = hashmap_at(&hist->edges, index);
	struct branch_edge *by_kind = hashmap_get(&hist->kinds, branch->kind, 0);
	const struct branch_sums sums = {
		.stat = *stat,
		.prediction_events = branch->mispredicted || branch->predicted ? stat->events : 0,
		.mispredicted = branch->mispredicted ? stat->samples : 0,
		.mispredicted_events = branch->mispredicted ? stat->events : 0,
		.in_transaction = branch->in_transaction ? stat->samples : 0,
		.aborted = branch->aborted ? stat->samples : 0,
		.aborted_events = branch->aborted ? stat->events : 0,
	};

	branch_sums_merge(&edge->sums, &sums);
	branch_sums_merge(&by_kind->sums, &sums);
}

static void add_to_block(struct branch_hist *hist, uint32_t index, const struct hist_stat *stat)
{
	if (index != NO_BLOCK)
		hist_stat_merge(&((struct hist_entry *)hashmap_at(&hist->blocks, index))->stat,
		                stat);
}

void branch_hist_flush(struct branch_hist *hist)
{
	for (size_t i = 0; i < hist->n_pending; i++) {
		const struct pending_branch *pending = &hist->pending[i];
		const struct branch branch =
			branch_from_flags(pending->key.from, pending->key.to, pending->key.flags);
		struct hist_stat stat = { .samples = pending->count,
			                  .events = pending->events,
			                  .latency_sum = pending->cycles,
			                  .timed_events = branch.cycles > 0 ? pending->events : 0 };

		add_to_edge(hist, pending->edge, &branch, &stat);
		stat.latency_sum = pending->block_cycles;
		stat.timed_events = pending->events;
		add_to_block(hist, pending->block, &stat);
	}
	hist->n_pending = 0;
}

static int find_location(struct analysis *analysis, uint32_t pid, uint64_t address, uint32_t *ret)
{
	return symbolizer_add(analysis->symbolizer,
	                      maps_resolve(analysis->maps, pid, address, CPUMODE_ANY), ret);
}

/* Finds or adds the rows of a branch's edge and kind, and gives the index of the former. */
static int find_edge(struct branch_hist *hist, struct analysis *analysis, uint32_t pid,
                     const struct branch *branch, uint32_t *ret)
{
	uint32_t from = 0;
	uint32_t to = 0;

	if (find_location(analysis, pid, branch->from, &from) < 0 ||
	    find_location(analysis, pid, branch->to, &to) < 0)
		return -ENOMEM;

	struct branch_edge *edge = hashmap_ensure(&hist->edges, from, to);
	struct branch_edge *by_kind = hashmap_ensure(&hist->kinds, branch->kind, 0);

	if (!edge || !by_kind)
		return -ENOMEM;
	by_kind->kind = branch->kind;
	if (branch->kind != 0) {
		/* An entry of the former kind must come here again, in case it is the last. */
		if (edge->kind != 0 && edge->kind != branch->kind)
			branch_hist_flush(hist);
		edge->kind = branch->kind;
	}
	*ret = hashmap_index(&hist->edges, edge);
	return 0;
}

/* The locations of an edge's source, in a, and of its target, in b. */
static struct hash_key ends_of(const struct branch_hist *hist, uint32_t edge)
{
	return *(const struct hash_key *)hashmap_at(&hist->edges, edge);
}

/* Finds or adds the block between two locations. NO_BLOCK if no code runs straight through them. */
static int find_block(struct branch_hist *hist, const struct analysis *analysis, uint64_t start,
                      uint64_t end, uint32_t *ret)
{
	const struct dso_offset first =
		symbolizer_location(analysis->symbolizer, (uint32_t)start)->position;
	const struct dso_offset last =
		symbolizer_location(analysis->symbolizer, (uint32_t)end)->position;

	*ret = NO_BLOCK;
	if (first.dso != last.dso || first.offset > last.offset)
		return 0;

	const struct hist_entry *block = hashmap_ensure(&hist->blocks, start, end);

	if (!block)
		return -ENOMEM;
	*ret = hashmap_index(&hist->blocks, block);
	return 0;
}

/* next_edge is that of the branch at key.block_end. NULL without memory. */
__attribute__((noinline)) static struct pending_branch *add_pending(struct branch_hist *hist,
                                                                    struct analysis *analysis,
                                                                    struct pending_key key,
                                                                    uint32_t next_edge)
{
	const struct branch branch = branch_from_flags(key.from, key.to, key.flags);
	struct pending_branch added = { .key = key, .block = NO_BLOCK };

	if (!hist->pending)
		hist->pending = malloc(BRANCH_HIST_PENDING_MAX * sizeof(*hist->pending));
	if (!hist->pending || find_edge(hist, analysis, key.pid, &branch, &added.edge) < 0)
		return NULL;
	if (key.block_end != NO_ADDRESS && find_block(hist, analysis, ends_of(hist, added.edge).b,
	                                              ends_of(hist, next_edge).a, &added.block) < 0)
		return NULL;
	if (hist->n_pending == BRANCH_HIST_PENDING_MAX)
		branch_hist_flush(hist);
	hist->pending[hist->n_pending] = added;
	return &hist->pending[hist->n_pending++];
}

static bool keys_equal(const struct pending_key *a, const struct pending_key *b)
{
	return a->from == b->from && a->to == b->to && a->flags == b->flags &&
	       a->block_end == b->block_end && a->pid == b->pid;
}

/* Finds the pending branch, or else does as add_pending(). */
static struct pending_branch *ensure_pending(struct branch_hist *hist, struct analysis *analysis,
                                             struct pending_key key, uint32_t next_edge)
{
	const uint64_t addresses = key.from + (key.to << 12) + (key.block_end << 24);
	const uint64_t hash = hash_add(addresses, (key.flags << 36) + key.pid);
	uint16_t *slot = &hist->slots[hash >> (64 - BRANCH_HIST_SLOT_BITS)];

	if (*slot < hist->n_pending && keys_equal(&hist->pending[*slot].key, &key))
		return &hist->pending[*slot];

	struct pending_branch *added = add_pending(hist, analysis, key, next_edge);

	if (added)
		*slot = (uint16_t)(added - hist->pending);
	return added;
}

/* With a filter on the type, other branches may have been taken between two entries. */
static bool has_all_branches(const struct record *record)
{
	return record->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY;
}

int branch_hist_add_stack(struct branch_hist *hist, struct analysis *analysis,
                          const struct record *record)
{
	const struct record_sample *sample = &record->sample;
	const bool has_blocks = has_all_branches(record);
	const double period = (double)sample->period;
	/* Of the branch that was taken next, which is the entry before. */
	uint64_t block_end = NO_ADDRESS;
	uint32_t next_edge = 0;
	double next_cycles = 0;

	if (hist->generation != analysis->generation)
		branch_hist_flush(hist);
	hist->generation = analysis->generation;

	for (size_t i = 0; i < sample->n_branches; i++) {
		const struct branch_entry entry =
			branch_entry_read(sample->branches + i * BRANCH_ENTRY_SIZE);
		const uint16_t cycles = branch_flags_cycles(entry.flags);

		if (entry.from == 0 && entry.to == 0) {
			hist->empty_entries++;
			block_end = NO_ADDRESS;
			continue;
		}

		const struct pending_key key = { entry.from, entry.to,
			                         branch_flags_with_cycles(entry.flags, cycles > 0),
			                         block_end, record->pid };
		struct pending_branch *pending = ensure_pending(hist, analysis, key, next_edge);

		if (!pending)
			return -ENOMEM;
		pending->count += sample->count;
		pending->events += sample->period;
		pending->cycles += period * cycles;
		pending->block_cycles += next_cycles;

		block_end = has_blocks && cycles > 0 ? entry.from : NO_ADDRESS;
		next_edge = pending->edge;
		next_cycles = period * cycles;
	}
	return 0;
}

int branch_hist_add_sum(struct branch_hist *hist, struct analysis *analysis,
                        const struct record *record)
{
	const struct record_branch_sum *sum = &record->sample.kept->branches;
	const struct hist_stat stat = hist_stat_of(&record->sample, sum->cycles);
	uint32_t edge = 0;
	uint32_t start = 0;
	uint32_t block = 0;

	if (sum->branch.from == 0 && sum->branch.to == 0) {
		hist->empty_entries += stat.samples;
		return 0;
	}
	if (find_edge(hist, analysis, record->pid, &sum->branch, &edge) < 0)
		return -ENOMEM;
	add_to_edge(hist, edge, &sum->branch, &stat);
	if (sum->older_to == 0 || !has_all_branches(record))
		return 0;
	if (find_location(analysis, record->pid, sum->older_to, &start) < 0)
		return -ENOMEM;
	if (sum->cycles == 0)
		return 0;
	if (find_block(hist, analysis, start, ends_of(hist, edge).a, &block) < 0)
		return -ENOMEM;
	add_to_block(hist, block, &stat);
	return 0;
}
