#include "lib/history/blocks.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/history/batch.h"

#include <zstd.h>

enum {
	COMPRESSION_LEVEL = 3
};

int history_compress(struct history_db *db, const void *data, size_t size, struct buffer *out)
{
	const size_t most = ZSTD_compressBound(size);

	if (size > HISTORY_BLOCK_SIZE_MAX)
		return error_set(&db->error, -EFBIG, "a block of %zu bytes is too large", size);
	if (!db->compressor)
		db->compressor = ZSTD_createCCtx();
	buffer_clear(out);

	char *room = buffer_room(out, most);

	if (!room || !db->compressor)
		return error_oom(&db->error);
	ZSTD_CCtx_setParameter(db->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(db->compressor, ZSTD_c_checksumFlag, 1);

	const size_t length = ZSTD_compress2(db->compressor, room, most, data, size);

	if (ZSTD_isError(length))
		return error_oom(&db->error);
	buffer_commit(out, room + length);
	return 0;
}

int history_decompress(struct history_db *db, const void *data, size_t size, struct buffer *out)
{
	/* The results for a bad frame and for an unknown size are above the limit too. */
	const unsigned long long length = ZSTD_getFrameContentSize(data, size);

	if (length > HISTORY_BLOCK_SIZE_MAX)
		return error_set(&db->error, -EBADMSG, "a block is damaged");
	if (!db->decompressor)
		db->decompressor = ZSTD_createDCtx();
	buffer_clear(out);

	char *room = buffer_room(out, length);

	if (!room || !db->decompressor)
		return error_oom(&db->error);
	if (ZSTD_decompressDCtx(db->decompressor, room, length, data, size) != length)
		return error_set(&db->error, -EBADMSG, "a block is damaged");
	buffer_commit(out, room + length);
	return 0;
}

/* Runs a statement that is kept prepared, and decompresses the blob that it selects. */
static int read_data(struct history_db *db, sqlite3_stmt **statement, const char *sql,
                     const uint64_t *numbers, size_t n_numbers, struct buffer *out)
{
	int r = *statement ? 0 : history_db_prepare(db, sql, NULL, 0, statement);

	if (r < 0)
		return r;
	for (size_t i = 0; i < n_numbers; i++)
		sqlite3_bind_int64(*statement, (int)i + 1, (int64_t)numbers[i]);

	r = history_db_step(db, *statement);
	if (r == 0) {
		r = error_set(&db->error, -ENODATA, "a block is missing");
	} else if (r > 0) {
		const void *data = sqlite3_column_blob(*statement, 0);

		r = history_decompress(db, data, (size_t)sqlite3_column_bytes(*statement, 0), out);
	}
	sqlite3_reset(*statement);
	return r;
}

int history_blocks_read(struct history_db *db, uint64_t id, struct buffer *out)
{
	return read_data(db, &db->read_block, "SELECT data FROM blocks WHERE id = ?",
	                 HISTORY_NUMBERS(id), out);
}

int history_blocks_find(struct history_db *db, const struct history_block *like, struct buffer *out)
{
	return read_data(db, &db->find_block,
	                 "SELECT data FROM blocks INDEXED BY blocks_by_cgroup "
	                 "WHERE kind = ? AND cgroup = ? AND level = ? AND to_ns = ?",
	                 HISTORY_NUMBERS(like->kind, like->cgroup, like->level, like->to_ns), out);
}

static bool has_level(const struct history_filter *filter, uint32_t level)
{
	return filter->levels == 0 || (filter->levels & 1U << level);
}

static uint64_t end_of(const struct history_filter *filter)
{
	return filter->to_ns > 0 ? MIN(filter->to_ns, HISTORY_TIME_MAX) : HISTORY_TIME_MAX;
}

/* The levels are listed, so that the index can seek to the time within each. */
static int select_blocks(struct history_db *db, const struct history_filter *filter,
                         const char *order, sqlite3_stmt **ret)
{
	_cleanup_(buffer_deinit) struct buffer sql = {};
	const char *separator = "";

	buffer_printf(
		&sql,
		"SELECT id, boot, cgroup, level, from_ns, to_ns, size FROM blocks INDEXED BY %s "
		"kind = ?1 AND to_ns > ?3 AND from_ns < ?4 AND (?5 = 0 OR boot = ?5) "
		"AND level IN (",
		filter->cgroup == HISTORY_ANY_CGROUP ? "blocks_by_time WHERE"
						     : "blocks_by_cgroup WHERE cgroup = ?2 AND");
	for (uint32_t level = 0; level < HISTORY_LEVELS; level++) {
		if (!has_level(filter, level))
			continue;
		buffer_printf(&sql, "%s%u", separator, level);
		separator = ",";
	}
	buffer_printf(&sql, ") ORDER BY %s", order);
	if (sql.failed)
		return error_oom(&db->error);
	return HISTORY_PREPARE(db, ret, sql.data, filter->kind, filter->cgroup,
	                       MIN(filter->from_ns, HISTORY_TIME_MAX), end_of(filter),
	                       filter->boot);
}

static int visit_written(struct history_db *db, const struct history_filter *filter,
                         const char *order, history_block_visitor visit, void *userdata)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *rows = NULL;
	_cleanup_(buffer_deinit) struct buffer data = {};
	int r = select_blocks(db, filter, order, &rows);

	while (r == 0 && (r = history_db_step(db, rows)) > 0) {
		struct history_block block = {
			.id = history_column(rows, 0),
			.kind = filter->kind,
			.boot = (uint32_t)history_column(rows, 1),
			.cgroup = history_column(rows, 2),
			.level = (uint32_t)history_column(rows, 3),
			.from_ns = history_column(rows, 4),
			.to_ns = history_column(rows, 5),
			.size = history_column(rows, 6),
		};

		r = block.from_ns <= block.to_ns && block.to_ns < HISTORY_TIME_MAX ? 0 : -EBADMSG;
		if (r == 0 && !filter->without_data) {
			r = history_blocks_read(db, block.id, &data);
			block.data = data.data;
			block.size = data.length;
		}
		if (r == 0)
			r = visit(userdata, &block);
		if (r == -EBADMSG) {
			db->n_damaged++;
			r = 0;
		}
	}
	return r;
}

static bool passes(const struct history_filter *filter, const struct history_block *block)
{
	return block->kind == filter->kind && (filter->boot == 0 || block->boot == filter->boot) &&
	       (filter->cgroup == HISTORY_ANY_CGROUP || block->cgroup == filter->cgroup) &&
	       block->to_ns > filter->from_ns && block->from_ns < end_of(filter);
}

static int visit_unwritten(struct history_db *db, const struct history_filter *filter,
                           history_block_visitor visit, void *userdata)
{
	for (size_t i = 0; has_level(filter, 0) && i < db->n_unwritten; i++) {
		struct cursor in = cursor_of_buffer(&db->unwritten[i].blocks);
		struct history_block block;

		while (history_batch_next_block(&db->unwritten[i], &in, &block)) {
			const int r = passes(filter, &block) ? visit(userdata, &block) : 0;

			if (r == -EBADMSG)
				db->n_damaged++;
			else if (r != 0)
				return r;
		}
	}
	return 0;
}

int history_blocks_visit(struct history_db *db, const struct history_filter *filter,
                         history_block_visitor visit, void *userdata)
{
	const int r = visit_written(db, filter, "to_ns", visit, userdata);

	return r != 0 ? r : visit_unwritten(db, filter, visit, userdata);
}

static int widen(void *userdata, const struct history_block *block)
{
	struct history_block *bounds = userdata;

	bounds->from_ns = MIN(bounds->from_ns, block->from_ns);
	bounds->to_ns = MAX(bounds->to_ns, block->to_ns);
	return 0;
}

int history_blocks_bounds(struct history_db *db, const struct history_filter *filter,
                          uint64_t *ret_from_ns, uint64_t *ret_to_ns)
{
	struct history_block bounds = { .from_ns = UINT64_MAX };
	struct history_filter one_level = *filter;
	int r = visit_unwritten(db, filter, widen, &bounds);

	one_level.without_data = true;
	for (uint32_t level = 0; r >= 0 && level < HISTORY_LEVELS; level++) {
		if (!has_level(filter, level))
			continue;
		one_level.levels = 1U << level;
		r = visit_written(db, &one_level, "to_ns LIMIT 1", widen, &bounds);
		if (r >= 0)
			r = visit_written(db, &one_level, "to_ns DESC LIMIT 1", widen, &bounds);
	}
	*ret_from_ns = bounds.from_ns;
	*ret_to_ns = bounds.to_ns;
	return r >= 0 && bounds.from_ns == UINT64_MAX ? -ENODATA : r;
}

int history_blocks_add(struct history_db *db, const struct history_block *block)
{
	_cleanup_(buffer_deinit) struct buffer packed = {};
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *insert = NULL;
	int r = history_compress(db, block->data, block->size, &packed);

	if (r >= 0)
		r = HISTORY_PREPARE(db, &insert,
		                    "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
		                    block->kind, block->boot, block->cgroup, block->level,
		                    block->from_ns, block->to_ns, packed.length);
	if (r < 0)
		return r;
	sqlite3_bind_blob64(insert, 8, packed.data, packed.length, SQLITE_STATIC);
	return history_db_step(db, insert);
}

int history_blocks_remove(struct history_db *db, uint64_t id)
{
	return HISTORY_RUN(db, NULL, "DELETE FROM blocks WHERE id = ?", id);
}
