/*
 * The branches report: taken branches by edge (source and target) and by type, and the basic blocks
 * between them.
 */
#include "lib/base/array.h"
#include "lib/base/hash.h"
#include "lib/report/analysis.h"

enum {
	CACHE_BITS = 11
};

/*
 * Each branch entry is weighted by the period of its sample. The latency in stat is the entry's
 * cycles.
 */
struct branch_sums {
	struct hist_stat stat;
	/* The sum of the periods of the entries that say whether they were predicted. */
	uint64_t prediction_events;
	uint64_t mispredicted;
	uint64_t mispredicted_events;
	uint64_t in_transaction;
	uint64_t aborted;
	uint64_t aborted_events;
};

/* The key is the locations of the source and the target. */
struct branch_edge {
	struct hash_key key;
	struct branch_sums sums;
	/* The last known kind of its entries. */
	uint8_t kind;
	/* Until the last sample, sums has only the entries of this kind. */
	uint8_t first_kind;
};

static double mispredicted_events(const void *row)
{
	const struct branch_sums *sums = &((const struct branch_edge *)row)->sums;

	return sums->mispredicted > 0 ? (double)sums->mispredicted_events : -1;
}

static double aborted_events(const void *row)
{
	const struct branch_sums *sums = &((const struct branch_edge *)row)->sums;

	return sums->aborted > 0 ? (double)sums->aborted_events : -1;
}

static double block_cycles(const void *row)
{
	return ((const struct hist_entry *)row)->stat.latency_sum;
}

static const struct {
	const char *key;
	ranking_score score;
} edge_tables[] = {
	{ "edges", hist_entry_events },
	{ "mispredictions", mispredicted_events },
	{ "aborts", aborted_events },
};

/* One end of a branch. */
struct branch_end {
	struct dso_offset position;
	uint32_t location;
};

/* What was found when a branch was last looked up. The members up to kind identify it. */
struct cached_edge {
	uint64_t from_address;
	uint64_t to_address;
	uint64_t generation;
	uint32_t pid;
	uint8_t kind;

	struct branch_end from;
	struct branch_end to;
	/* Its index in edges. */
	uint32_t edge;
	/* For hist_ensure(): the block that begins at the target. */
	uint32_t block_hint;
};

struct branch_tables {
	struct hashmap edges;
	/* A struct hist_entry by the locations of a block's first instruction and of its branch. */
	struct hashmap blocks;
	/* A struct branch_edge by an edge's index and a kind that is not its first. They are rare.
	 */
	struct hashmap other_kinds;
	/* A struct branch_edge for each type of branch. Its sums are made after the last sample. */
	struct hashmap kinds;
	struct ranking top_edges[ARRAY_SIZE(edge_tables)];
	struct ranking top_blocks;
	uint64_t empty_entries;
	/* By a hash of the two addresses. */
	struct cached_edge cache[1 << CACHE_BITS];
};

/* Prefers a branch stack, and then one with every kind of branch, from which blocks can be made. */
static int branches_score_evsel(const struct evsel *evsel)
{
	if (!evsel_has_branch_stack(evsel))
		return 0;
	return evsel->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY ? 2 : 1;
}

static void branches_init(void *state)
{
	struct branch_tables *branches = state;

	branches->edges = (struct hashmap)HASHMAP_OF(struct branch_edge);
	branches->blocks = (struct hashmap)HASHMAP_OF(struct hist_entry);
	branches->other_kinds = (struct hashmap)HASHMAP_OF(struct branch_edge);
	branches->kinds = (struct hashmap)HASHMAP_OF(struct branch_edge);
}

static void branches_deinit(void *state)
{
	struct branch_tables *branches = state;

	hashmap_deinit(&branches->edges);
	hashmap_deinit(&branches->blocks);
	hashmap_deinit(&branches->other_kinds);
	hashmap_deinit(&branches->kinds);
	for (size_t i = 0; i < ARRAY_SIZE(edge_tables); i++)
		ranking_deinit(&branches->top_edges[i]);
	ranking_deinit(&branches->top_blocks);
}

/* As hist_stat_add(), without the squares, which no table of branches shows. */
static void add_cycles(struct hist_stat *stat, const struct record_sample *sample, double cycles)
{
	hist_stat_count(stat, sample);
	if (cycles > 0) {
		stat->timed_events += sample->period;
		stat->latency_sum += (double)sample->period * cycles;
	}
}

static void sums_add(struct branch_sums *sums, const struct branch *branch, double cycles,
                     const struct record_sample *sample)
{
	add_cycles(&sums->stat, sample, cycles);
	if (branch->mispredicted || branch->predicted)
		sums->prediction_events += sample->period;
	if (branch->mispredicted) {
		sums->mispredicted += sample->count;
		sums->mispredicted_events += sample->period;
	}
	if (branch->in_transaction)
		sums->in_transaction += sample->count;
	if (branch->aborted) {
		sums->aborted += sample->count;
		sums->aborted_events += sample->period;
	}
}

static void sums_merge(struct branch_sums *sums, const struct branch_sums *other)
{
	hist_stat_merge(&sums->stat, &other->stat);
	sums->prediction_events += other->prediction_events;
	sums->mispredicted += other->mispredicted;
	sums->mispredicted_events += other->mispredicted_events;
	sums->in_transaction += other->in_transaction;
	sums->aborted += other->aborted;
	sums->aborted_events += other->aborted_events;
}

static int resolve_end(struct analysis *analysis, uint32_t pid, uint64_t address,
                       struct branch_end *ret)
{
	ret->position = maps_resolve(analysis->maps, pid, address, CPUMODE_ANY);
	return symbolizer_add(analysis->symbolizer, ret->position, &ret->location);
}

__attribute__((noinline)) static int look_up_edge(struct branch_tables *branches,
                                                  struct analysis *analysis, uint32_t pid,
                                                  const struct branch *branch,
                                                  struct cached_edge *ret)
{
	*ret = (struct cached_edge){ .from_address = branch->from,
		                     .to_address = branch->to,
		                     .generation = analysis->generation,
		                     .pid = pid,
		                     .kind = branch->kind };
	if (resolve_end(analysis, pid, branch->from, &ret->from) < 0 ||
	    resolve_end(analysis, pid, branch->to, &ret->to) < 0)
		return -ENOMEM;

	const size_t n_known = branches->edges.count;
	struct branch_edge *edge =
		hashmap_ensure(&branches->edges, ret->from.location, ret->to.location);
	struct branch_edge *by_kind = hashmap_ensure(&branches->kinds, branch->kind, 0);

	if (!edge || !by_kind)
		return -ENOMEM;
	by_kind->kind = branch->kind;
	if (branches->edges.count > n_known)
		edge->first_kind = branch->kind;
	ret->edge = hashmap_index(&branches->edges, edge);
	return 0;
}

/* The result is valid until the next call. NULL without memory. */
static struct cached_edge *add_edge(struct branch_tables *branches, struct analysis *analysis,
                                    const struct record *record, const struct branch *branch,
                                    double cycles)
{
	struct cached_edge *cached =
		&branches->cache[hash_add(branch->from << 16, branch->to) >> (64 - CACHE_BITS)];
	const bool is_known = cached->from_address == branch->from &&
	                      cached->to_address == branch->to &&
	                      cached->generation == analysis->generation &&
	                      cached->pid == record->pid && cached->kind == branch->kind;

	if (!is_known && look_up_edge(branches, analysis, record->pid, branch, cached) < 0)
		return NULL;

	struct branch_edge *edge = hashmap_at(&branches->edges, cached->edge);
	struct branch_edge *row =
		branch->kind == edge->first_kind
			? edge
			: hashmap_ensure(&branches->other_kinds, cached->edge, branch->kind);

	if (!row)
		return NULL;
	sums_add(&row->sums, branch, cycles, &record->sample);
	if (branch->kind != 0)
		edge->kind = branch->kind;
	return cached;
}

/* A block runs from one branch's target to the next branch, whose entry has the block's cycles. */
static int add_block(struct branch_tables *branches, const struct branch_end *start,
                     const struct branch_end *end, uint32_t *hint, double cycles,
                     const struct record_sample *sample)
{
	if (cycles == 0 || start->position.dso != end->position.dso ||
	    start->position.offset > end->position.offset)
		return 0;

	struct hist_entry *block =
		hist_ensure(&branches->blocks, hint, start->location, end->location);

	if (!block)
		return -ENOMEM;
	add_cycles(&block->stat, sample, cycles);
	return 0;
}

/* Inlining everything keeps what the entries of a stack have in common in registers. */
__attribute__((flatten)) static int branches_add(void *state, struct analysis *analysis,
                                                 const struct record *record, uint32_t location)
{
	struct branch_tables *branches = state;
	const struct record_sample *sample = &record->sample;
	const uint64_t filter = record->event->attr.branch_sample_type;
	/* With a filter on the type, other branches may have been taken between two entries. */
	const bool has_all_branches = filter & PERF_SAMPLE_BRANCH_ANY;
	struct branch_end newer_from = {};
	uint16_t newer_cycles = 0;

	for (size_t i = 0; i < record->sample.n_branches; i++) {
		const struct branch branch = record_branch(record, i);

		if (branch.from == 0 && branch.to == 0) {
			branches->empty_entries++;
			newer_cycles = 0;
			continue;
		}

		struct cached_edge *edge =
			add_edge(branches, analysis, record, &branch, branch.cycles);

		if (!edge || add_block(branches, &edge->to, &newer_from, &edge->block_hint,
		                       newer_cycles, sample) < 0)
			return -ENOMEM;
		newer_from = edge->from;
		newer_cycles = has_all_branches ? branch.cycles : 0;
	}
	return analysis_add_to_owner(analysis, 0, location, sample, 0);
}

static int branches_add_sum(void *state, struct analysis *analysis, const struct record *record)
{
	struct branch_tables *branches = state;
	const struct record_sample *sample = &record->sample;
	const struct record_branch_sum *sum = &sample->kept->branches;
	struct branch_end start;

	if (sum->branch.from == 0 && sum->branch.to == 0) {
		branches->empty_entries += sample->count;
		return 0;
	}

	const struct cached_edge *edge =
		add_edge(branches, analysis, record, &sum->branch, sum->cycles);

	if (!edge)
		return -ENOMEM;
	if (sum->older_to == 0 ||
	    !(record->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY))
		return 0;
	if (resolve_end(analysis, record->pid, sum->older_to, &start) < 0)
		return -ENOMEM;
	return add_block(branches, &start, &edge->from, &(uint32_t){ 0 }, sum->cycles, sample);
}

static void add_to_kind(struct branch_tables *branches, uint64_t kind,
                        const struct branch_sums *sums)
{
	struct branch_edge *row = hashmap_get(&branches->kinds, kind, 0);

	sums_merge(&row->sums, sums);
}

/* Makes the sums of the kinds, and completes those of the edges. */
static void sum_kinds(struct branch_tables *branches)
{
	for (size_t i = 0; i < branches->edges.count; i++) {
		const struct branch_edge *edge = hashmap_at(&branches->edges, i);

		add_to_kind(branches, edge->first_kind, &edge->sums);
	}
	for (size_t i = 0; i < branches->other_kinds.count; i++) {
		const struct branch_edge *other = hashmap_at(&branches->other_kinds, i);
		struct branch_edge *edge = hashmap_at(&branches->edges, other->key.a);

		add_to_kind(branches, other->key.b, &other->sums);
		sums_merge(&edge->sums, &other->sums);
	}
}

static int rank_pairs(struct analysis *analysis, struct ranking *ranking,
                      const struct hashmap *rows, ranking_score score)
{
	const int r = ranking_init(ranking, rows, score, analysis->limits.others);

	for (size_t i = 0; i < ranking->count; i++) {
		const struct hash_key *locations = ranking_at(ranking, i);

		analysis_want_srcline(analysis, i, locations->a);
		analysis_want_srcline(analysis, i, locations->b);
	}
	return r;
}

static int branches_rank(void *state, struct analysis *analysis)
{
	struct branch_tables *branches = state;

	sum_kinds(branches);

	int r = rank_pairs(analysis, &branches->top_blocks, &branches->blocks, block_cycles);

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(edge_tables); i++)
		r = rank_pairs(analysis, &branches->top_edges[i], &branches->edges,
		               edge_tables[i].score);
	if (r >= 0 && analysis->warnings.samples.count > 0 && branches->edges.count == 0)
		r = record_source_note(
			analysis->source,
			"The samples have no branch stacks; 'perf record -b' records "
			"them, on a processor that keeps branch records.");
	if (r >= 0)
		r = sample_warnings_note_empty_branches(branches->empty_entries, analysis->source);
	return r;
}

static void write_counts(const struct hist_stat *stat, struct buffer *out)
{
	json_write_count(out, "count", stat->samples);
	json_write_count(out, "events", stat->events);
	hist_write_ratio(out, "meanCycles", stat->latency_sum, (double)stat->timed_events);
}

static void write_sums(const struct branch_sums *sums, struct buffer *out)
{
	write_counts(&sums->stat, out);
	if (sums->prediction_events > 0) {
		json_write_count(out, "mispredicted", sums->mispredicted);
		json_write_count(out, "mispredictedEvents", sums->mispredicted_events);
	}
	hist_write_ratio(out, "mispredictRate", (double)sums->mispredicted_events,
	                 (double)sums->prediction_events);
	json_write_count(out, "inTransaction", sums->in_transaction);
	json_write_count(out, "aborted", sums->aborted);
}

static void write_totals(const struct hashmap *kinds, struct buffer *out)
{
	struct branch_sums all = {};

	if (kinds->count == 0) {
		json_write_null(out, "branches");
		return;
	}
	for (size_t i = 0; i < kinds->count; i++)
		sums_merge(&all, &((const struct branch_edge *)hashmap_at(kinds, i))->sums);
	json_begin_object(out, "branches");
	write_sums(&all, out);
	json_end_object(out);
}

static void write_edges(struct analysis *analysis, const char *key, const struct ranking *ranking,
                        bool with_ends, struct buffer *out)
{
	analysis_begin_table(analysis, out, key, ranking);
	for (size_t i = 0; i < ranking->count; i++) {
		const struct branch_edge *edge = ranking_at(ranking, i);

		json_begin_object(out, NULL);
		if (with_ends) {
			analysis_write_location(analysis, out, "from", edge->key.a);
			analysis_write_location(analysis, out, "to", edge->key.b);
		}
		json_write_string(out, "type", branch_kind_name(edge->kind));
		write_sums(&edge->sums, out);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_blocks(const struct branch_tables *branches, struct analysis *analysis,
                         struct buffer *out)
{
	double all_cycles = 0;

	for (size_t i = 0; i < branches->blocks.count; i++)
		all_cycles += block_cycles(hashmap_at(&branches->blocks, i));
	analysis_begin_table(analysis, out, "blocks", &branches->top_blocks);
	for (size_t i = 0; i < branches->top_blocks.count; i++) {
		const struct hist_entry *block = ranking_at(&branches->top_blocks, i);

		json_begin_object(out, NULL);
		analysis_write_location(analysis, out, "start", block->key.a);
		analysis_write_location(analysis, out, "end", block->key.b);
		write_counts(&block->stat, out);
		hist_write_ratio(out, "cycleShare", block_cycles(block), all_cycles);
		json_end_object(out);
	}
	json_end_array(out);
}

static int branches_write(void *state, struct analysis *analysis, struct buffer *out)
{
	const struct branch_tables *branches = state;
	_cleanup_(ranking_deinit) struct ranking kinds = {};

	if (ranking_init(&kinds, &branches->kinds, hist_entry_events, BRANCH_KIND_COUNT) < 0)
		return -ENOMEM;
	write_totals(&branches->kinds, out);
	for (size_t i = 0; i < ARRAY_SIZE(edge_tables); i++)
		write_edges(analysis, edge_tables[i].key, &branches->top_edges[i], true, out);
	write_blocks(branches, analysis, out);
	write_edges(analysis, "types", &kinds, false, out);
	return 0;
}

const struct analysis_kind branches_analysis = {
	.score_evsel = branches_score_evsel,
	.state_size = sizeof(struct branch_tables),
	.init = branches_init,
	.deinit = branches_deinit,
	.add = branches_add,
	.add_branch_sum = branches_add_sum,
	.rank = branches_rank,
	.write = branches_write,
};
