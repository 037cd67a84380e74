#include "daemon/history/summed-blocks.h"

#include "lib/base/array.h"
#include "lib/history/sample-format.h"

#include <zstd.h>

enum {
	COMPRESSION_LEVEL = 3,
	/* The allocator's header, and the slot in the list. */
	BLOCK_OVERHEAD = 4 * sizeof(void *)
};

enum block_change {
	CHANGE_END,
	CHANGE_ADD,
	CHANGE_REMOVE
};

void summed_blocks_deinit(struct summed_blocks *blocks)
{
	for (size_t i = 0; i < blocks->count; i++)
		free(blocks->items[i]);
	free(blocks->items);
	*blocks = (struct summed_blocks){};
}

size_t summed_block_bytes(const struct summed_block *block)
{
	return sizeof(*block) + strlen(block->path) + 1 + block->size + BLOCK_OVERHEAD;
}

struct summed_block *summed_blocks_add(struct summed_blocks *blocks,
                                       const struct summed_block *block)
{
	const size_t path_size = strlen(block->path) + 1;
	_cleanup_free_ struct summed_block *copy = malloc(sizeof(*copy) + path_size + block->size);

	if (!copy || !ARRAY_APPEND(blocks->items, blocks->count))
		return NULL;
	*copy = *block;
	copy->path = memcpy(copy + 1, block->path, path_size);
	copy->data = memcpy((char *)(copy + 1) + path_size, block->data, block->size);
	blocks->bytes += summed_block_bytes(copy);
	blocks->items[blocks->count - 1] = TAKE(copy);
	return blocks->items[blocks->count - 1];
}

void summed_blocks_sweep(struct summed_blocks *blocks)
{
	size_t kept = 0;

	for (size_t i = 0; i < blocks->count; i++) {
		struct summed_block *block = blocks->items[i];

		if (!block->is_removed) {
			blocks->items[kept++] = block;
			continue;
		}
		blocks->bytes -= summed_block_bytes(block);
		free(block);
	}
	blocks->count = kept;
}

int summed_block_expand(const struct summed_block *block, struct buffer *room,
                        struct history_block *ret)
{
	const unsigned long long size = ZSTD_getFrameContentSize(block->data, block->size);

	buffer_clear(room);

	char *bytes = size <= SAMPLE_BLOCK_SIZE_MAX ? buffer_room(room, size) : NULL;

	if (!bytes || ZSTD_decompress(bytes, size, block->data, block->size) != size)
		return -ENOMEM;
	*ret = (struct history_block){ .kind = sample_history_kind(block->kind),
		                       .cgroup = block->cgroup.id,
		                       .from_ns = block->from_ns,
		                       .to_ns = block->to_ns,
		                       .data = bytes,
		                       .size = size };
	return 0;
}

int summed_compress(const void *data, size_t size, struct buffer *out)
{
	const size_t most = ZSTD_compressBound(size);

	buffer_clear(out);

	char *room = buffer_room(out, most);
	const size_t length = room ? ZSTD_compress(room, most, data, size, COMPRESSION_LEVEL) : 0;

	if (!room || ZSTD_isError(length))
		return -ENOMEM;
	buffer_commit(out, room + length);
	return 0;
}

void summed_blocks_write_changes(const struct summed_blocks *blocks, struct buffer *out)
{
	for (size_t i = 0; i < blocks->count; i++) {
		const struct summed_block *block = blocks->items[i];

		if (block->is_new == block->is_removed)
			continue;
		varint_put(out, block->is_new ? CHANGE_ADD : CHANGE_REMOVE);
		if (block->is_removed) {
			varint_put(out, i);
			continue;
		}
		varint_put(out, block->kind);
		varint_put(out, block->cgroup.id);
		varint_put(out, block->cgroup.subtree);
		varint_put(out, block->from_ns);
		varint_put(out, block->to_ns);
		varint_put_string(out, block->path);
		varint_put_bytes(out, block->data, block->size);
	}
	varint_put(out, CHANGE_END);
}

static bool read_block(struct summed_blocks *blocks, struct cursor *in)
{
	struct summed_block block = { .kind = (enum sample_kind)varint_get_below(in,
		                                                                 N_SAMPLE_KINDS) };

	block.cgroup.id = varint_get(in);
	block.cgroup.subtree = varint_get(in);
	block.from_ns = varint_get(in);
	block.to_ns = varint_get(in);
	block.path = varint_get_string(in);

	const struct cursor data = varint_get_bytes(in);

	block.data = (const char *)data.at;
	block.size = data.left;
	return !in->failed && summed_blocks_add(blocks, &block);
}

int summed_blocks_read_changes(struct summed_blocks *blocks, struct cursor *in)
{
	const size_t n_before = blocks->count;

	for (uint64_t change = 0; (change = varint_get(in)) != CHANGE_END;) {
		const size_t index = change == CHANGE_REMOVE ? varint_get_below(in, n_before) : 0;

		if (change == CHANGE_REMOVE && !in->failed)
			blocks->items[index]->is_removed = true;
		else if (!read_block(blocks, in))
			*in = (struct cursor){ .failed = true };
	}
	for (size_t i = 0; in->failed && i < blocks->count; i++)
		blocks->items[i]->is_removed = i >= n_before;
	summed_blocks_sweep(blocks);
	return in->failed ? -EBADMSG : 0;
}
