#include "lib/history/batch.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

void history_batch_deinit(struct history_batch *batch)
{
	buffer_deinit(&batch->cgroups);
	buffer_deinit(&batch->blocks);
}

void history_batch_add_cgroup(struct history_batch *batch, const struct history_cgroup *cgroup)
{
	varint_put(&batch->cgroups, cgroup->id);
	varint_put(&batch->cgroups, cgroup->until_ns);
	varint_put_string(&batch->cgroups, cgroup->path);
	varint_put_string(&batch->cgroups, cgroup->readers);
	varint_put_string(&batch->cgroups, cgroup->labels);
}

void history_batch_add_block(struct history_batch *batch, const struct history_block *block)
{
	varint_put(&batch->blocks, block->kind);
	varint_put(&batch->blocks, block->cgroup);
	varint_put(&batch->blocks, block->from_ns);
	varint_put(&batch->blocks, block->to_ns);
	varint_put_bytes(&batch->blocks, block->data, block->size);
}

static uint64_t get_time(const struct history_batch *batch, struct cursor *in)
{
	return varint_get(in) + (uint64_t)batch->clock.monotonic_offset_ns;
}

bool history_batch_next_cgroup(const struct history_batch *batch, struct cursor *in,
                               struct history_cgroup *ret)
{
	ret->boot = batch->clock.boot;
	ret->id = varint_get(in);
	ret->until_ns = get_time(batch, in);
	ret->path = varint_get_string(in);
	ret->readers = varint_get_string(in);
	ret->labels = varint_get_string(in);
	return !in->failed;
}

bool history_batch_next_block(const struct history_batch *batch, struct cursor *in,
                              struct history_block *ret)
{
	*ret = (struct history_block){ .boot = batch->clock.boot };
	ret->kind = (uint32_t)varint_get(in);
	ret->cgroup = varint_get(in);
	ret->from_ns = get_time(batch, in);
	ret->to_ns = get_time(batch, in);

	const struct cursor data = varint_get_bytes(in);

	ret->data = data.at;
	ret->size = data.left;
	return !in->failed;
}

/*
 * Adds the batch's interval to the timeline. Of a batch that is there already, or that another
 * daemon has covered, only the cgroups are left.
 */
static int place(struct history_batch *batch, struct history_db *db)
{
	const int r = timeline_add(&db->timeline, &batch->interval);

	if (r == -ENOMEM)
		return error_oom(&db->error);
	if (r == -EEXIST)
		batch->blocks = (struct buffer){};
	timeline_place(&db->timeline);
	batch->clock = *timeline_last(&db->timeline);
	return 0;
}

int history_batch_write(const struct history_batch *batch, struct history_db *db)
{
	struct history_batch placed = *batch;
	struct history_cgroup cgroup;
	struct history_block block;
	int r = place(&placed, db);
	struct cursor cgroups = cursor_of_buffer(&placed.cgroups);
	struct cursor blocks = cursor_of_buffer(&placed.blocks);

	if (r >= 0)
		r = history_db_save_clock(db, &placed.clock);
	while (r >= 0 && history_batch_next_cgroup(&placed, &cgroups, &cgroup))
		r = history_cgroups_put(db, &cgroup);
	while (r >= 0 && history_batch_next_block(&placed, &blocks, &block))
		r = history_blocks_add(db, &block);
	return r;
}

int history_db_add_unwritten(struct history_db *db, const struct history_batch *batch)
{
	struct history_batch *added = ARRAY_APPEND(db->unwritten, db->n_unwritten);

	if (!added)
		return error_oom(&db->error);
	*added = *batch;
	return place(added, db);
}
