/*
 * Makes room among the samples of one kind, at the cost of those who take the most.
 *
 * Cgroups count by their "owner": the first two parts of their paths, such as a service or a user's
 * slice. So neither restarts nor child cgroups gain an owner anything.
 */
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/base/sort.h"
#include "lib/history/sample-format.h"
#include "lib/history/sample-thinning.h"
#include "lib/history/sample-upkeep.h"

enum {
	/* No block is thinned to fewer rows than this. */
	ROWS_MIN = 256,
	/* For one call: how many blocks are changed, and how many of an owner's are looked at. */
	CHANGED_MAX = 16,
	TRIED_MAX = 64,
	/* What a block takes besides its data. */
	BLOCK_OVERHEAD = 120
};

struct listed_block {
	struct history_block block;
	uint32_t owner;
};

struct block_owner {
	struct hash_key key;
	/* Of its blocks that have rows. */
	uint64_t bytes;
};

struct coarsening {
	struct history_db *db;
	struct listed_block *blocks;
	size_t count;
	struct hashmap owners;
	uint64_t bytes;
	/* Of the host's blocks, and those whose rows are gone. */
	uint64_t rowless_bytes;
};

static void coarsening_deinit(struct coarsening *coarsening)
{
	free(coarsening->blocks);
	hashmap_deinit(&coarsening->owners);
}

static uint64_t owner_key(const char *path)
{
	size_t length = 0;

	for (int i = 0; i < 2 && path[length] != '\0'; i++)
		length += 1 + strcspn(path + length + 1, "/");
	return hash_add_text(0, path, length);
}

static int add_listed(struct coarsening *coarsening, const struct history_block *block,
                      const char *path)
{
	if (block->cgroup == HISTORY_HOST || block->level >= SAMPLE_LEVEL_DAMAGED) {
		coarsening->rowless_bytes += block->size + BLOCK_OVERHEAD;
		return 0;
	}

	struct block_owner *owner = hashmap_ensure(&coarsening->owners, owner_key(path), 0);
	struct listed_block *listed =
		owner ? ARRAY_APPEND(coarsening->blocks, coarsening->count) : NULL;

	if (!listed)
		return -ENOMEM;
	*listed = (struct listed_block){ *block, hashmap_index(&coarsening->owners, owner) };
	owner->bytes += block->size + BLOCK_OVERHEAD;
	coarsening->bytes += block->size + BLOCK_OVERHEAD;
	return 0;
}

static int list_blocks(struct coarsening *coarsening, uint32_t kind)
{
	struct history_db *db = coarsening->db;
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *rows = NULL;
	int r = HISTORY_PREPARE(
		db, &rows,
		"SELECT blocks.id, blocks.boot, cgroup, level, from_ns, to_ns, size, path "
		"FROM blocks INDEXED BY blocks_by_cgroup LEFT JOIN cgroups "
		"ON cgroups.boot = blocks.boot AND cgroups.id = cgroup WHERE kind = ?",
		kind);

	while (r >= 0 && (r = history_db_step(db, rows)) > 0) {
		const struct history_block block = {
			.id = history_column(rows, 0),
			.kind = kind,
			.boot = (uint32_t)history_column(rows, 1),
			.cgroup = history_column(rows, 2),
			.level = (uint32_t)history_column(rows, 3),
			.from_ns = history_column(rows, 4),
			.to_ns = history_column(rows, 5),
			.size = history_column(rows, 6),
		};

		r = add_listed(coarsening, &block, history_column_text(rows, 7));
	}
	return r;
}

/* A block of a longer time deserves more room, though not in proportion. */
static uint64_t excess_of(const struct history_block *block)
{
	return block->size * 8 >> MIN(block->level, SAMPLE_LEVEL_DAY);
}

static const struct block_owner *owner_of(const struct coarsening *coarsening,
                                          const struct listed_block *listed)
{
	return hashmap_at(&coarsening->owners, listed->owner);
}

/* The largest owner first, and of each owner's blocks that with the most excess. */
static int compare_blocks(const void *left, const void *right, void *coarsening)
{
	const struct listed_block *a = left;
	const struct listed_block *b = right;

	if (a->owner == b->owner)
		return compare_numbers(excess_of(&b->block), excess_of(&a->block));
	return compare_numbers(owner_of(coarsening, b)->bytes, owner_of(coarsening, a)->bytes)
	               ?: compare_numbers(b->owner, a->owner);
}

/* Leaves one window for each set. */
static int drop_rows(struct sample_block *block)
{
	_cleanup_(sample_block_deinit) struct sample_block old = *block;

	sample_block_init(block, old.names);
	for (size_t i = 0; i < old.windows.count; i++) {
		struct sample_window window = *sample_block_window(&old, i);

		window.flags = WINDOW_DROPPED;
		sample_block_add_window(block, (uint32_t)window.key.a, 0, &window);
	}
	return block->names->failed ? -ENOMEM : 0;
}

/* Takes a third of the block's rows, or all of them. Returns 0 if it has too few for the former. */
static int reduce(struct history_db *db, struct history_block stored, bool drops_all)
{
	_cleanup_(buffer_deinit) struct buffer data = {};
	_cleanup_(sample_names_deinit) struct sample_names names = {};
	_cleanup_(sample_block_deinit) struct sample_block block = {};
	struct sample_header header = {};
	int r = history_blocks_read(db, stored.id, &data);

	stored.data = data.data;
	stored.size = data.length;
	sample_names_init(&names);
	sample_block_init(&block, &names);
	if (r >= 0)
		r = sample_block_decode(&block, &stored, SAMPLE_PART_WINDOWS, &header);

	const size_t rows_max = header.n_rows * 2 / 3;

	if (r >= 0 && !drops_all) {
		if (rows_max < ROWS_MIN)
			return 0;
		sample_block_deinit(&block);
		r = sample_block_decode(&block, &stored, SAMPLE_PART_ROWS, NULL);
	}
	if (r == -EBADMSG) {
		r = HISTORY_RUN(db, NULL, "UPDATE blocks SET level = ? WHERE id = ?",
		                SAMPLE_LEVEL_DAMAGED, stored.id);
		return r < 0 ? r : 1;
	}
	if (r >= 0)
		r = drops_all ? drop_rows(&block) : sample_block_shrink(&block, rows_max);
	if (r < 0 || (!drops_all && block.rows.count >= header.n_rows))
		return r;
	if (drops_all)
		stored.level = SAMPLE_LEVEL_DROPPED;
	r = history_blocks_remove(db, stored.id);
	if (r >= 0)
		r = sample_blocks_add(db, &block, &stored);
	return r < 0 ? r : 1;
}

static int compare_oldest_first(const void *left, const void *right)
{
	return compare_numbers(((const struct listed_block *)left)->block.to_ns,
	                       ((const struct listed_block *)right)->block.to_ns);
}

/* Returns how many of the owner's blocks it has changed, which have an eighth of its bytes. */
static int reduce_owner(const struct coarsening *coarsening, struct listed_block *blocks,
                        size_t count)
{
	const uint64_t enough = owner_of(coarsening, blocks)->bytes / 8;
	uint64_t bytes = 0;
	int n_changed = 0;

	for (size_t i = 0; i < MIN(count, TRIED_MAX) && bytes <= enough; i++) {
		const int r = reduce(coarsening->db, blocks[i].block, false);

		if (r < 0)
			return r;
		n_changed += r;
		bytes += r > 0 ? blocks[i].block.size : 0;
	}
	/* If windows without rows take much of the room, it is for the store to remove the oldest.
	 */
	if (n_changed > 0 || coarsening->rowless_bytes > coarsening->bytes)
		return n_changed;

	qsort(blocks, count, sizeof(*blocks), compare_oldest_first);
	for (size_t i = 0; i < count && bytes <= enough; i++) {
		const int r = reduce(coarsening->db, blocks[i].block, true);

		if (r < 0)
			return r;
		n_changed++;
		bytes += blocks[i].block.size + BLOCK_OVERHEAD;
	}
	return n_changed;
}

int sample_blocks_coarsen(struct history_db *db, uint32_t kind, uint64_t now_ns)
{
	_cleanup_(coarsening_deinit) struct coarsening coarsening = {
		.db = db, .owners = HASHMAP_OF(struct block_owner)
	};
	int r = list_blocks(&coarsening, kind);
	struct listed_block *blocks = coarsening.blocks;
	int n_changed = 0;

	if (r >= 0 && coarsening.count > 0)
		qsort_r(blocks, coarsening.count, sizeof(*blocks), compare_blocks, &coarsening);
	for (size_t first = 0, end = 0;
	     r >= 0 && first < coarsening.count && n_changed < CHANGED_MAX; first = end) {
		if (owner_of(&coarsening, blocks + first)->bytes <
		    owner_of(&coarsening, blocks)->bytes / 8 * 7)
			break;
		while (end < coarsening.count && blocks[end].owner == blocks[first].owner)
			end++;
		r = reduce_owner(&coarsening, blocks + first, end - first);
		n_changed += MAX(r, 0);
	}
	if (r == -ENOMEM)
		return error_oom(&db->error);
	return r < 0 ? r : n_changed > 0;
}
