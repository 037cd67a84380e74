#include "lib/history/counter-merge.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/history/counter-builder.h"
#include "lib/history/counter-walk.h"

/* So that a chunk does not outlast Retention= by much. */
#define CHUNK_SPAN_MAX_NS (NS_PER_S * 6 * 3600)

enum {
	/* So many ticks are merged at once, in at most about so much memory. */
	MERGED_TICKS = 180,
	MERGED_SIZE = 24 * 1024 * 1024,
	/* Coarsened and exported chunks end after so many. */
	WRITTEN_TICKS_MAX = 256,
	/* Chunks of level 0 are merged early if they take this much on disk. */
	UNMERGED_SIZE = 8 * 1024 * 1024,
	/* When room is short, even so few are worth merging. */
	MERGED_TICKS_MIN = 16,
	/* Each level above 1 has ticks about this many times as long. */
	COARSER = 6,
	COARSEST_LEVEL = 3,
};

/* Writes the intervals of a walk as chunks. */
struct chunk_writer {
	struct history_db *db;
	uint32_t level;
	uint32_t boot;
	struct counter_builder builder;
	struct buffer status;
	/* The last layout and status, which are mostly the next too, and their numbers. */
	const struct counter_layout *layout;
	struct series_row row;
	bool wrote_any;
};

static void chunk_writer_deinit(struct chunk_writer *writer)
{
	counter_builder_deinit(&writer->builder);
	buffer_deinit(&writer->status);
}

static int add_block(void *db, const struct history_block *block)
{
	return history_blocks_add(db, block);
}

static int end_chunk(struct chunk_writer *writer)
{
	const int r = counter_builder_finish(&writer->builder, writer->boot, writer->level,
	                                     add_block, writer->db);

	writer->layout = NULL;
	return r == -ENOMEM ? error_oom(&writer->db->error) : r;
}

static void write_sum(struct chunk_writer *writer, const struct counter_sum *sum)
{
	struct counter_builder *builder = &writer->builder;
	struct series_row *row = &writer->row;

	buffer_clear(&writer->status);
	for (size_t i = 0; i < sum->layout->n_events; i++)
		counter_status_put(&writer->status, &sum->statuses[i]);
	builder->failed |= writer->status.failed;

	const struct cursor status = cursor_of_buffer(&writer->status);
	const struct bytes_entry *last = writer->layout && !builder->failed
	                                         ? bytes_table_at(&builder->texts, row->status)
	                                         : NULL;

	if (!last || last->size != status.left || memcmp(last->bytes, status.at, status.left) != 0)
		row->status = counter_builder_add_text(builder, status);
	if (writer->layout != sum->layout)
		row->layout = counter_builder_add_text(builder, sum->layout->bytes);
	writer->layout = sum->layout;

	row->cgroup = sum->cgroup_id;
	row->fields = sum->fields;
	row->n_events = sum->layout->n_events;
	row->gone = sum->gone;
	counter_builder_add_row(builder, row);
	for (size_t i = 0; i < sum->n_waits; i++)
		counter_builder_add_wait(builder, row, sum->waits[i].cause, sum->waits[i].behind,
		                         sum->waits[i].ns);
}

static int write_interval(void *userdata, const struct counter_interval *interval)
{
	struct chunk_writer *writer = userdata;
	struct counter_builder *builder = &writer->builder;
	int r = 0;

	if (interval->n_sums == 0)
		return 0;
	if (builder->n_ticks > 0 &&
	    (interval->boot != writer->boot || builder->n_ticks == WRITTEN_TICKS_MAX ||
	     builder->size > MERGED_SIZE ||
	     interval->bounds.to_ns - builder->ticks[0].from_ns > CHUNK_SPAN_MAX_NS))
		r = end_chunk(writer);

	writer->boot = interval->boot;
	writer->wrote_any = true;
	counter_builder_add_tick(builder, &interval->bounds);
	for (size_t i = 0; i < interval->n_sums; i++)
		write_sum(writer, interval->sums[i]);
	return r;
}

/* Reads the oldest chunks of a level, up to a time, and replaces them with some of the next. */
static int merge(struct history_db *db, uint32_t level, uint64_t to_ns, uint64_t step_ns)
{
	const struct history_filter filter = { HISTORY_COUNTERS, .cgroup = HISTORY_HOST,
		                               .to_ns = to_ns, .levels = 1U << level };
	_cleanup_(chunk_writer_deinit) struct chunk_writer writer = { .db = db,
		                                                      .level = level + 1 };
	_cleanup_(counter_walk_deinit) struct counter_walk walk = { db, .step_ns = step_ns,
		                                                    .with_waits = true,
		                                                    write_interval, &writer };

	/* The new chunks have another level, so adding them does not disturb the visit. */
	int r = history_blocks_visit(db, &filter, counter_walk_block, &walk);

	if (r >= 0)
		r = counter_walk_finish(&walk);
	if (r >= 0)
		r = end_chunk(&writer);
	if (r >= 0)
		r = HISTORY_RUN(db, NULL,
		                "DELETE FROM blocks WHERE kind = ? AND level = ? AND to_ns <= ?",
		                HISTORY_COUNTERS, level, to_ns);
	return r < 0 ? r : 1;
}

/* The oldest chunks of one level, up to a number of them or a size. */
struct oldest_chunks {
	size_t most;
	size_t count;
	size_t size;
	uint64_t first_id;
	uint64_t from_ns;
	uint64_t to_ns;
};

static int note_chunk(void *userdata, const struct history_block *block)
{
	struct oldest_chunks *oldest = userdata;

	if (oldest->count++ == 0) {
		oldest->first_id = block->id;
		oldest->from_ns = block->from_ns;
	}
	oldest->size += block->size;
	oldest->to_ns = block->to_ns;
	return oldest->count == oldest->most || oldest->size >= UNMERGED_SIZE;
}

/* Returns 1 if there are as many as were wanted. */
static int find_oldest(struct history_db *db, uint32_t level, uint64_t before_ns,
                       struct oldest_chunks *oldest)
{
	const struct history_filter filter = { HISTORY_COUNTERS, .cgroup = HISTORY_HOST,
		                               .to_ns = before_ns, .levels = 1U << level,
		                               .without_data = true };

	return history_blocks_visit(db, &filter, note_chunk, oldest);
}

static int compact(struct history_db *db, uint32_t kind, uint64_t now_ns)
{
	struct oldest_chunks oldest = { .most = MERGED_TICKS };
	const int r = find_oldest(db, 0, 0, &oldest);

	return r <= 0 ? r : merge(db, 0, oldest.to_ns, 0);
}

/* The mean length of the ticks of the first chunk. It is 0 if the chunk is damaged. */
static int find_tick_length(struct history_db *db, const struct oldest_chunks *oldest,
                            uint64_t *ret)
{
	_cleanup_(buffer_deinit) struct buffer data = {};
	_cleanup_(counter_chunk_deinit) struct parsed_chunk chunk = {};
	int r = history_blocks_read(db, oldest->first_id, &data);
	const struct history_block block = { .from_ns = oldest->from_ns,
		                             .to_ns = oldest->to_ns,
		                             .data = data.data,
		                             .size = data.length };
	uint64_t sum_ns = 0;

	if (r >= 0)
		r = counter_chunk_parse(&block, &chunk);
	for (size_t i = 0; r >= 0 && i < chunk.n_ticks; i++)
		sum_ns += chunk.ticks[i].to_ns - chunk.ticks[i].from_ns;
	*ret = sum_ns / MAX(chunk.n_ticks, 1);
	return r == -EBADMSG ? 0 : r;
}

static int coarsen_level(struct history_db *db, uint32_t level, uint64_t before_ns)
{
	struct oldest_chunks oldest = { .most = COARSER };
	uint64_t tick_ns = 0;
	int r = find_oldest(db, level, before_ns, &oldest);

	/* One chunk alone may reach to the present, and would save little. */
	if (r < 0 || oldest.count < 2)
		return MIN(r, 0);
	r = find_tick_length(db, &oldest, &tick_ns);
	return r < 0 ? r
	             : merge(db, level, oldest.to_ns,
	                     counter_round_step(tick_ns * COARSER - tick_ns / 2));
}

/* The newest eighth of what is kept keeps all its ticks, and only the older half is coarsest. */
static int coarsen(struct history_db *db, uint32_t kind, uint64_t now_ns)
{
	const struct history_filter chunks = { HISTORY_COUNTERS, .cgroup = HISTORY_HOST };
	struct oldest_chunks unmerged = { .most = MERGED_TICKS };
	uint64_t from_ns = 0;
	uint64_t to_ns = 0;
	int r = history_blocks_bounds(db, &chunks, &from_ns, &to_ns);

	if (r < 0)
		return r == -ENODATA ? 0 : r;
	r = coarsen_level(db, 1, to_ns - (to_ns - from_ns) / 8);
	if (r == 0)
		r = coarsen_level(db, COARSEST_LEVEL - 1, to_ns - (to_ns - from_ns) / 2);
	if (r != 0)
		return r;
	r = find_oldest(db, 0, 0, &unmerged);
	return r < 0 || unmerged.count < MERGED_TICKS_MIN ? MIN(r, 0)
	                                                  : merge(db, 0, unmerged.to_ns, 0);
}

static int copy(struct history_db *db, uint32_t kind, const struct history_selection *selection,
                struct history_db *to)
{
	_cleanup_(chunk_writer_deinit) struct chunk_writer writer = { .db = to, .level = 1 };
	_cleanup_(counter_walk_deinit) struct counter_walk walk = { db, selection,
		                                                    .with_waits = true,
		                                                    write_interval, &writer };
	int r = counter_walk_selection(&walk);

	if (r >= 0)
		r = end_chunk(&writer);
	return r < 0 ? r : writer.wrote_any;
}

const struct history_kind_ops counter_kind_ops = {
	.compact = compact,
	.coarsen = coarsen,
	.copy = copy,
};
