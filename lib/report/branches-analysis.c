/* The branches report: ranks and writes the edges, blocks and kinds of a struct branch_hist. */
#include "lib/base/array.h"
#include "lib/report/branch-hist.h"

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

struct branch_tables {
	struct branch_hist hist;
	struct ranking top_edges[ARRAY_SIZE(edge_tables)];
	struct ranking top_blocks;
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

	branch_hist_init(&branches->hist);
}

static void branches_deinit(void *state)
{
	struct branch_tables *branches = state;

	branch_hist_deinit(&branches->hist);
	for (size_t i = 0; i < ARRAY_SIZE(edge_tables); i++)
		ranking_deinit(&branches->top_edges[i]);
	ranking_deinit(&branches->top_blocks);
}

static int branches_add(void *state, struct analysis *analysis, const struct record *record,
                        uint32_t location)
{
	struct branch_tables *branches = state;

	if (branch_hist_add_stack(&branches->hist, analysis, record) < 0)
		return -ENOMEM;
	return analysis_add_to_owner(analysis, 0, location, &record->sample, 0);
}

static int branches_add_sum(void *state, struct analysis *analysis, const struct record *record)
{
	struct branch_tables *branches = state;

	return branch_hist_add_sum(&branches->hist, analysis, record);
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

	branch_hist_flush(&branches->hist);

	int r = rank_pairs(analysis, &branches->top_blocks, &branches->hist.blocks, block_cycles);

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(edge_tables); i++)
		r = rank_pairs(analysis, &branches->top_edges[i], &branches->hist.edges,
		               edge_tables[i].score);
	if (r >= 0 && analysis->warnings.samples.count > 0 && branches->hist.edges.count == 0)
		r = record_source_note(
			analysis->source,
			"The samples have no branch stacks; 'perf record -b' records "
			"them, on a processor that keeps branch records.");
	if (r >= 0)
		r = sample_warnings_note_empty_branches(branches->hist.empty_entries,
		                                        analysis->source);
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
		branch_sums_merge(&all, &((const struct branch_edge *)hashmap_at(kinds, i))->sums);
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

	for (size_t i = 0; i < branches->hist.blocks.count; i++)
		all_cycles += block_cycles(hashmap_at(&branches->hist.blocks, i));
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

	if (ranking_init(&kinds, &branches->hist.kinds, hist_entry_events, BRANCH_KIND_COUNT) < 0)
		return -ENOMEM;
	write_totals(&branches->hist.kinds, out);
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
