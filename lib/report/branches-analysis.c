/* The branches report: taken branches by edge and by type, and the blocks that lie between them. */
#include "lib/base/json-writer.h"
#include "lib/report/analysis.h"

#include <inttypes.h>

/* Each branch record weighs as much as its sample. The latency in share is cycles. */
struct branch_sums {
	struct share share;
	/* Of those whose prediction is known. */
	uint64_t judged_events;
	uint64_t mispredicted;
	uint64_t mispredicted_events;
	uint64_t in_transaction;
	uint64_t aborted;
	uint64_t aborted_events;
};

/* By the sites of both ends. */
struct edge {
	struct hash_key key;
	struct branch_sums sums;
	uint8_t kind;
};

enum edge_table {
	TABLE_HOTTEST,
	TABLE_MISPREDICTED,
	TABLE_ABORTED,
	TABLE_COUNT
};

struct branches {
	struct hashmap edges;
	/* A struct share_row by the sites of a block's first instruction and of its branch. */
	struct hashmap blocks;
	/* A struct edge by kind alone. */
	struct hashmap kinds;
	struct ranking top_edges[TABLE_COUNT];
	struct ranking top_blocks;
	uint64_t samples;
	uint64_t empty_entries;
};

static double mispredicted_events(const void *row)
{
	const struct branch_sums *sums = &((const struct edge *)row)->sums;

	return sums->mispredicted > 0 ? (double)sums->mispredicted_events : -1;
}

static double aborted_events(const void *row)
{
	const struct branch_sums *sums = &((const struct edge *)row)->sums;

	return sums->aborted > 0 ? (double)sums->aborted_events : -1;
}

static double block_cycles(const void *row)
{
	return ((const struct share_row *)row)->share.latency_sum;
}

static const struct {
	const char *key;
	ranking_score score;
} edge_tables[TABLE_COUNT] = {
	[TABLE_HOTTEST] = { "edges", share_row_events },
	[TABLE_MISPREDICTED] = { "mispredictions", mispredicted_events },
	[TABLE_ABORTED] = { "aborts", aborted_events },
};

static void init(void *state)
{
	*(struct branches *)state = (struct branches){ .edges = HASHMAP_OF(struct edge),
		                                       .blocks = HASHMAP_OF(struct share_row),
		                                       .kinds = HASHMAP_OF(struct edge) };
}

static void deinit(void *state)
{
	struct branches *branches = state;

	hashmap_deinit(&branches->edges);
	hashmap_deinit(&branches->blocks);
	hashmap_deinit(&branches->kinds);
	for (size_t i = 0; i < TABLE_COUNT; i++)
		ranking_deinit(&branches->top_edges[i]);
	ranking_deinit(&branches->top_blocks);
}

static void sums_add(struct branch_sums *sums, const struct branch *branch, uint64_t period)
{
	share_add(&sums->share, period, branch->cycles);
	sums->judged_events += branch->mispredicted || branch->predicted ? period : 0;
	sums->mispredicted += branch->mispredicted;
	sums->mispredicted_events += branch->mispredicted ? period : 0;
	sums->in_transaction += branch->in_transaction;
	sums->aborted += branch->aborted;
	sums->aborted_events += branch->aborted ? period : 0;
}

/* One end of a branch. */
struct end {
	struct dso_offset place;
	uint32_t site;
};

static int find_end(struct analysis *analysis, uint32_t pid, uint64_t address, struct end *ret)
{
	ret->place = maps_resolve(analysis->maps, pid, address, CPUMODE_ANY);
	return symbolizer_add(analysis->symbols, ret->place, &ret->site);
}

static int add_edge(struct branches *branches, const struct branch *branch, uint32_t from,
                    uint32_t to, uint64_t period)
{
	struct edge *edge = hashmap_ensure(&branches->edges, from, to);
	struct edge *by_kind = hashmap_ensure(&branches->kinds, branch->kind, 0);

	if (!edge || !by_kind)
		return -ENOMEM;
	sums_add(&edge->sums, branch, period);
	sums_add(&by_kind->sums, branch, period);
	by_kind->kind = branch->kind;
	if (branch->kind != 0)
		edge->kind = branch->kind;
	return 0;
}

static int add_block(struct branches *branches, const struct end *start, const struct end *end,
                     uint16_t cycles, uint64_t period)
{
	if (cycles == 0 || start->place.file != end->place.file ||
	    start->place.offset > end->place.offset)
		return 0;

	struct share_row *block = hashmap_ensure(&branches->blocks, start->site, end->site);

	if (!block)
		return -ENOMEM;
	share_add(&block->share, period, cycles);
	return 0;
}

static int add(void *state, struct analysis *analysis, const struct record *record, uint32_t site)
{
	struct branches *branches = state;
	const uint64_t period = record->sample.period;
	const uint64_t filter = record->event->attr.branch_sample_type;
	/* With a filter on the kind of branch, others were taken between two that are recorded. */
	const bool is_unbroken = filter & PERF_SAMPLE_BRANCH_ANY;
	struct end newer_from = {};
	uint16_t newer_cycles = 0;

	branches->samples++;
	for (size_t i = 0; i < record->sample.n_branches; i++) {
		const struct branch branch = record_branch(record, i);
		struct end from;
		struct end to;

		if (branch.from == 0 && branch.to == 0) {
			branches->empty_entries++;
			newer_cycles = 0;
			continue;
		}
		if (find_end(analysis, record->pid, branch.from, &from) < 0 ||
		    find_end(analysis, record->pid, branch.to, &to) < 0 ||
		    add_edge(branches, &branch, from.site, to.site, period) < 0 ||
		    add_block(branches, &to, &newer_from, newer_cycles, period) < 0)
			return -ENOMEM;
		newer_from = from;
		newer_cycles = is_unbroken ? branch.cycles : 0;
	}
	return 0;
}

static int rank_pairs(struct analysis *analysis, struct ranking *ranking,
                      const struct hashmap *rows, ranking_score score)
{
	const int r = ranking_init(ranking, rows, score, analysis->limits.others);

	for (size_t i = 0; i < ranking->count; i++) {
		const struct hash_key *sites = ranking_at(ranking, i);

		analysis_want_line(analysis, i, sites->a);
		analysis_want_line(analysis, i, sites->b);
	}
	return r;
}

static int rank(void *state, struct analysis *analysis)
{
	struct branches *branches = state;
	int r = rank_pairs(analysis, &branches->top_blocks, &branches->blocks, block_cycles);

	for (size_t i = 0; r >= 0 && i < TABLE_COUNT; i++)
		r = rank_pairs(analysis, &branches->top_edges[i], &branches->edges,
		               edge_tables[i].score);
	if (r >= 0 && branches->samples > 0 && branches->edges.count == 0)
		r = record_source_note(
			analysis->source,
			"The samples have no branch stacks; 'perf record -b' records "
			"them, on a processor that keeps branch records.");
	if (r >= 0 && branches->empty_entries > 0)
		r = record_source_note(analysis->source,
		                       "%" PRIu64 " empty branch records are left out.",
		                       branches->empty_entries);
	return r;
}

static void write_counts(const struct share *share, struct buffer *out)
{
	json_write_count(out, "count", share->samples);
	json_write_count(out, "events", share->events);
	analysis_write_ratio(out, "meanCycles", share->latency_sum, (double)share->timed_events);
}

static void write_sums(const struct branch_sums *sums, struct buffer *out)
{
	write_counts(&sums->share, out);
	if (sums->judged_events > 0) {
		json_write_count(out, "mispredicted", sums->mispredicted);
		json_write_count(out, "mispredictedEvents", sums->mispredicted_events);
	}
	analysis_write_ratio(out, "mispredictRate", (double)sums->mispredicted_events,
	                     (double)sums->judged_events);
	json_write_count(out, "inTransaction", sums->in_transaction);
	json_write_count(out, "aborted", sums->aborted);
}

static void write_all(const struct hashmap *kinds, struct buffer *out)
{
	struct branch_sums all = {};

	if (kinds->count == 0) {
		json_write_null(out, "branches");
		return;
	}
	for (size_t i = 0; i < kinds->count; i++) {
		const struct branch_sums *sums = &((const struct edge *)hashmap_at(kinds, i))->sums;

		share_merge(&all.share, &sums->share);
		all.judged_events += sums->judged_events;
		all.mispredicted += sums->mispredicted;
		all.mispredicted_events += sums->mispredicted_events;
		all.in_transaction += sums->in_transaction;
		all.aborted += sums->aborted;
	}
	json_begin_object(out, "branches");
	write_sums(&all, out);
	json_end_object(out);
}

static void write_edges(struct analysis *analysis, const char *key, const struct ranking *ranking,
                        bool with_ends, struct buffer *out)
{
	analysis_begin_table(analysis, out, key, ranking);
	for (size_t i = 0; i < ranking->count; i++) {
		const struct edge *edge = ranking_at(ranking, i);

		json_begin_object(out, NULL);
		if (with_ends) {
			analysis_write_code(analysis, out, "from", edge->key.a);
			analysis_write_code(analysis, out, "to", edge->key.b);
		}
		json_write_string(out, "type", branch_kind_name(edge->kind));
		write_sums(&edge->sums, out);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_blocks(const struct branches *branches, struct analysis *analysis,
                         struct buffer *out)
{
	double all_cycles = 0;

	for (size_t i = 0; i < branches->blocks.count; i++)
		all_cycles += block_cycles(hashmap_at(&branches->blocks, i));
	analysis_begin_table(analysis, out, "blocks", &branches->top_blocks);
	for (size_t i = 0; i < branches->top_blocks.count; i++) {
		const struct share_row *block = ranking_at(&branches->top_blocks, i);

		json_begin_object(out, NULL);
		analysis_write_code(analysis, out, "start", block->key.a);
		analysis_write_code(analysis, out, "end", block->key.b);
		write_counts(&block->share, out);
		analysis_write_ratio(out, "cycleShare", block_cycles(block), all_cycles);
		json_end_object(out);
	}
	json_end_array(out);
}

static int write_tables(void *state, struct analysis *analysis, struct buffer *out)
{
	const struct branches *branches = state;
	_cleanup_(ranking_deinit) struct ranking kinds = {};

	if (ranking_init(&kinds, &branches->kinds, share_row_events, BRANCH_KIND_COUNT) < 0)
		return -ENOMEM;
	write_all(&branches->kinds, out);
	for (size_t i = 0; i < TABLE_COUNT; i++)
		write_edges(analysis, edge_tables[i].key, &branches->top_edges[i], true, out);
	write_blocks(branches, analysis, out);
	write_edges(analysis, "types", &kinds, false, out);
	return 0;
}

const struct analysis_kind branches_analysis = {
	sizeof(struct branches), init, deinit, add, rank, write_tables,
};
