#include "lib/history/sample-upkeep.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/history/sample-selection.h"
#include "lib/history/sample-thinning.h"

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

enum {
	/* So many cgroups are merged in one step. They share the cost of reading common symbols. */
	MERGES_MAX = 16
};

/* How the blocks of each level become those of the next. */
static const struct merge_rule {
	/* Those that end in one such stretch of store time become one. */
	uint64_t span_ns;
	/* They are due this long after a multiple of period_ns has passed. */
	uint64_t period_ns;
	uint64_t delay_ns;
} rules[] = {
	[SAMPLE_LEVEL_INTERVAL] = { 10 * MINUTE_NS, 10 * MINUTE_NS, MINUTE_NS / 2 },
	[SAMPLE_LEVEL_MINUTES] = { HOUR_NS, HOUR_NS, MINUTE_NS },
	[SAMPLE_LEVEL_HOUR] = { DAY_NS, 6 * HOUR_NS, HOUR_NS },
	[SAMPLE_LEVEL_DAY] = { DAY_NS, DAY_NS, 2 * DAY_NS },
};

/* The blocks that become one. */
struct block_merge {
	struct history_block result;
	struct history_block *blocks;
	size_t count;
};

struct compaction {
	struct history_db *db;
	uint64_t now_ns;
	struct sample_names names;
	struct block_merge merges[MERGES_MAX];
	size_t n_merges;
	struct buffer data;
};

static void compaction_deinit(struct compaction *compaction)
{
	sample_names_deinit(&compaction->names);
	for (size_t i = 0; i < compaction->n_merges; i++)
		free(compaction->merges[i].blocks);
	buffer_deinit(&compaction->data);
}

uint64_t sample_width_at_age(uint64_t age_ns)
{
	if (age_ns >= 2 * DAY_NS)
		return 15 * MINUTE_NS;
	return age_ns >= 12 * HOUR_NS ? 5 * MINUTE_NS : MINUTE_NS;
}

static uint64_t width_at(const void *now_ns, uint64_t end_ns)
{
	return sample_width_at_age(*(const uint64_t *)now_ns -
	                           MIN(*(const uint64_t *)now_ns, end_ns));
}

int sample_blocks_add(struct history_db *db, struct sample_block *block,
                      const struct history_block *like)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {};
	struct history_block stored = *like;

	if (block->windows.count == 0)
		return 0;

	const int r = sample_block_encode(block, &bytes, &stored);

	if (r < 0)
		return error_set(&db->error, r, "a block of samples cannot be made: %s",
		                 strerror(-r));
	return history_blocks_add(db, &stored);
}

/* It takes the due blocks, and what has been merged of the same stretch before. */
static int list_blocks(struct history_db *db, struct block_merge *merge, uint64_t due_ns)
{
	const struct history_block *result = &merge->result;
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *rows = NULL;
	int r = HISTORY_PREPARE(
		db, &rows,
		"SELECT id, from_ns, to_ns, level FROM blocks INDEXED BY blocks_by_cgroup "
		"WHERE kind = ?1 AND cgroup = ?2 AND level IN (?3, ?3 - 1) AND boot = ?4 "
		"AND to_ns > ?5 AND to_ns <= ?6 ORDER BY from_ns",
		result->kind, result->cgroup, result->level, result->boot, result->from_ns,
		MIN(result->to_ns, due_ns));

	while (r >= 0 && (r = history_db_step(db, rows)) > 0) {
		struct history_block *block = ARRAY_APPEND(merge->blocks, merge->count);

		if (!block)
			return error_oom(&db->error);
		*block = (struct history_block){ .id = history_column(rows, 0),
			                         .from_ns = history_column(rows, 1),
			                         .to_ns = history_column(rows, 2),
			                         .level = (uint32_t)history_column(rows, 3) };
	}
	return r;
}

static int list_merges(struct compaction *compaction, uint32_t kind, uint32_t level)
{
	const struct merge_rule *rule = &rules[level];
	const uint64_t over_ns = compaction->now_ns - MIN(compaction->now_ns, rule->delay_ns);
	const uint64_t due_ns = over_ns - over_ns % rule->period_ns;
	struct history_db *db = compaction->db;
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *rows = NULL;
	int r = HISTORY_PREPARE(
		db, &rows,
		"SELECT DISTINCT boot, cgroup, (to_ns - 1) / ?4 FROM blocks INDEXED BY "
		"blocks_by_time WHERE kind = ?1 AND level = ?2 AND to_ns BETWEEN 1 AND ?3 LIMIT ?5",
		kind, level, due_ns, rule->span_ns, MERGES_MAX);

	while (r >= 0 && (r = history_db_step(db, rows)) > 0) {
		struct block_merge *merge = &compaction->merges[compaction->n_merges++];

		merge->result = (struct history_block){
			.kind = kind,
			.boot = (uint32_t)history_column(rows, 0),
			.cgroup = history_column(rows, 1),
			.level = level + 1,
			.from_ns = history_column(rows, 2) * rule->span_ns,
			.to_ns = (history_column(rows, 2) + 1) * rule->span_ns,
		};
		r = list_blocks(db, merge, due_ns);
		/* Only a damaged index has a block that is not found again. */
		if (r >= 0 && merge->count == 0)
			compaction->n_merges--;
	}
	return r;
}

static int read_block(struct compaction *compaction, struct history_block *block)
{
	const int r = history_blocks_read(compaction->db, block->id, &compaction->data);

	block->data = compaction->data.data;
	block->size = compaction->data.length;
	return r;
}

static int name_blocks(struct compaction *compaction)
{
	for (size_t i = 0; i < compaction->n_merges; i++) {
		const struct block_merge *merge = &compaction->merges[i];

		for (size_t j = 0; j < merge->count; j++) {
			_cleanup_(sample_block_deinit) struct sample_block block = {};
			int r = read_block(compaction, &merge->blocks[j]);

			sample_block_init(&block, &compaction->names);
			if (r >= 0)
				r = sample_block_decode(&block, &merge->blocks[j],
				                        SAMPLE_PART_LOCATIONS, NULL);
			if (r < 0 && r != -EBADMSG)
				return r;
		}
	}
	return sample_names_resolve_stored(&compaction->names, compaction->db,
	                                   &(struct resolver_options){ .is_public = true });
}

static int run_merge(struct compaction *compaction, const struct block_merge *merge)
{
	struct history_db *db = compaction->db;
	_cleanup_(sample_block_deinit) struct sample_block sum = {};
	const struct block_transform transform = {
		.width_at = merge->result.level >= SAMPLE_LEVEL_DAY ? width_at : NULL,
		.userdata = &compaction->now_ns,
	};
	int r = 0;

	sample_block_init(&sum, &compaction->names);
	for (size_t i = 0; r >= 0 && i < merge->count; i++) {
		struct history_block *block = &merge->blocks[i];

		r = read_block(compaction, block);
		if (r >= 0)
			r = sample_block_add_stored(&sum, block, &transform);
		if (r >= 0 && sum.rows.count > (size_t)2 * SAMPLE_BLOCK_ROWS_MAX)
			r = sample_block_thin(&sum, SAMPLE_BLOCK_ROWS_MAX);
		if (r == -EBADMSG)
			r = HISTORY_RUN(db, NULL, "UPDATE blocks SET level = ? WHERE id = ?",
			                SAMPLE_LEVEL_DAMAGED, block->id);
		else if (r >= 0)
			r = history_blocks_remove(db, block->id);
	}
	return r < 0 ? r : sample_blocks_add(db, &sum, &merge->result);
}

/* A block expires as a whole, so none is made that would be a large part of Retention=. */
static int compact_samples(struct history_db *db, uint32_t kind, uint64_t now_ns)
{
	_cleanup_(compaction_deinit) struct compaction compaction = { .db = db, .now_ns = now_ns };
	int r = 0;

	sample_names_init(&compaction.names);
	for (uint32_t level = 0; r >= 0 && compaction.n_merges == 0 && level < ARRAY_SIZE(rules);
	     level++)
		if (rules[level].span_ns <= db->retention_ns / 4)
			r = list_merges(&compaction, kind, level);
	if (r >= 0 && compaction.n_merges > 0 &&
	    compaction.merges[0].result.level == SAMPLE_LEVEL_HOUR)
		r = name_blocks(&compaction);
	for (size_t i = 0; r >= 0 && i < compaction.n_merges; i++)
		r = run_merge(&compaction, &compaction.merges[i]);
	if (r == -ENOMEM)
		return error_oom(&db->error);
	return r < 0 ? r : compaction.n_merges > 0;
}

/* Removes the symbols that have been stored again, and those that no block can need any more. */
static int compact_symbols(struct history_db *db, uint32_t kind, uint64_t now_ns)
{
	uint64_t oldest_ns = now_ns;
	int r = HISTORY_RUN(db, NULL,
	                    "DELETE FROM blocks WHERE kind = ?1 AND id NOT IN "
	                    "(SELECT max(id) FROM blocks WHERE kind = ?1 GROUP BY cgroup)",
	                    kind);

	for (enum sample_kind each = 0; r >= 0 && each < N_SAMPLE_KINDS; each++) {
		const struct history_filter unnamed = {
			.kind = sample_history_kind(each),
			.cgroup = HISTORY_ANY_CGROUP,
			.levels = 1U << SAMPLE_LEVEL_INTERVAL | 1U << SAMPLE_LEVEL_MINUTES,
		};
		uint64_t from_ns = 0;

		r = history_blocks_bounds(db, &unnamed, &from_ns, &(uint64_t){ 0 });
		if (r >= 0)
			oldest_ns = MIN(oldest_ns, from_ns);
		if (r == -ENODATA)
			r = 0;
	}
	if (r < 0)
		return r;
	return HISTORY_RUN(db, NULL, "DELETE FROM blocks WHERE kind = ? AND to_ns + ? < ?", kind,
	                   SYMBOLS_LEASE_NS + 10 * MINUTE_NS, oldest_ns);
}

/* The state of copy_samples(). */
struct sample_copy {
	struct sample_selection selection;
	struct history_db *to;
	/* Consecutive blocks of one cgroup are joined, since each would repeat the names. */
	struct sample_block sum;
	struct history_block like;
	bool has_rows;
};

static int flush_copy(struct sample_copy *copy)
{
	const int r = sample_blocks_add(copy->to, &copy->sum, &copy->like);

	copy->has_rows |= copy->sum.rows.count > 0;
	sample_block_deinit(&copy->sum);
	return r;
}

static int copy_block(void *userdata, const struct selected_block *selected)
{
	struct sample_copy *copy = userdata;
	const struct history_block *stored = selected->stored;
	_cleanup_(sample_block_deinit) struct sample_block block = {};

	sample_block_init(&block, &copy->selection.names);

	int r = sample_block_add_stored(&block, stored, &selected->transform);

	if (r < 0 || block.windows.count == 0)
		return r;
	if (stored->boot != copy->like.boot || stored->cgroup != copy->like.cgroup ||
	    copy->sum.rows.count + block.rows.count > SAMPLE_BLOCK_ROWS_MAX)
		r = flush_copy(copy);
	copy->like = (struct history_block){ .kind = stored->kind,
		                             .boot = stored->boot,
		                             .cgroup = stored->cgroup,
		                             .level = SAMPLE_LEVEL_OLD_DAY };
	if (r >= 0 && selected->cgroup) {
		struct history_cgroup cgroup = *selected->cgroup;

		cgroup.readers = "";
		r = history_cgroups_put(copy->to, &cgroup);
	}

	/* A sampler may also serve profiles that a tenant must not know of. */
	const struct block_transform transform = { .drops_profiles = selected->transform.redacts };

	return r < 0 ? r : sample_block_add(&copy->sum, &block, &transform);
}

static void sample_copy_deinit(struct sample_copy *copy)
{
	sample_block_deinit(&copy->sum);
	sample_selection_deinit(&copy->selection);
}

static int copy_samples(struct history_db *db, uint32_t kind,
                        const struct history_selection *selection, struct history_db *to)
{
	struct sample_request request = { .scope = selection->scope, .takes_all_sets = true };
	_cleanup_(sample_copy_deinit) struct sample_copy copy = { .to = to };

	for (enum sample_kind each = 0; each < N_SAMPLE_KINDS; each++)
		if (sample_history_kind(each) == kind)
			request.kinds = sample_kind_mask(each);

	int r = sample_selection_init(&copy.selection, db, &request);

	if (r == -ENODATA || (r >= 0 && copy.selection.n_cgroups == 0))
		return 0;
	sample_block_init(&copy.sum, &copy.selection.names);
	if (r >= 0)
		r = sample_names_resolve_stored(&copy.selection.names, db,
		                                &copy.selection.resolver);
	if (r >= 0)
		r = sample_selection_visit(&copy.selection, copy_block, &copy);
	if (r >= 0)
		r = flush_copy(&copy);
	if (r == -ENOMEM)
		return error_oom(&db->error);
	return r < 0 ? r : copy.has_rows;
}

const struct history_kind_ops symbols_kind_ops = { .compact = compact_symbols };

const struct history_kind_ops sample_kind_ops = {
	.compact = compact_samples,
	.coarsen = sample_blocks_coarsen,
	.copy = copy_samples,
};
