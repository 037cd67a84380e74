#include "lib/history/counter-chunk.h"

#include <sys/param.h>

static int parse_ticks(struct cursor *in, const struct history_block *block,
                       struct parsed_chunk *chunk)
{
	uint64_t ns = block->from_ns;

	chunk->n_ticks = (size_t)varint_get_below(in, CHUNK_TICKS_MAX + 1);
	chunk->ticks = calloc(chunk->n_ticks + 1, sizeof(*chunk->ticks));
	if (!chunk->ticks)
		return -ENOMEM;
	for (struct counter_tick *tick = chunk->ticks; tick < chunk->ticks + chunk->n_ticks;
	     tick++) {
		tick->from_ns = ns += varint_get_below(in, block->to_ns - ns + 1);
		tick->to_ns = ns += varint_get_below(in, block->to_ns - ns + 1);
		tick->n_cpus = (uint32_t)varint_get(in);
	}
	return 0;
}

static int parse_texts(struct cursor *in, struct parsed_chunk *chunk)
{
	chunk->n_texts = (size_t)varint_get_below(in, MIN(in->left, CHUNK_RUNS_MAX) + 1);
	chunk->texts = calloc(chunk->n_texts + 1, sizeof(*chunk->texts));
	if (!chunk->texts)
		return -ENOMEM;
	for (size_t i = 0; i < chunk->n_texts; i++)
		chunk->texts[i] = varint_get_bytes(in);
	return 0;
}

static int parse_runs(struct cursor *in, struct parsed_chunk *chunk)
{
	uint64_t cgroup = 0;

	chunk->n_runs = (size_t)varint_get_below(in, MIN(in->left, CHUNK_RUNS_MAX) + 1);
	chunk->runs = calloc(chunk->n_runs + 1, sizeof(*chunk->runs));
	if (!chunk->runs)
		return -ENOMEM;
	for (struct counter_run *run = chunk->runs; run < chunk->runs + chunk->n_runs; run++) {
		run->cgroup = cgroup += varint_get(in);
		run->flags = (uint32_t)varint_get_below(in, RUN_FLAGS_END);
		run->layout = (uint32_t)varint_get_below(in, chunk->n_texts);
		run->status = (uint32_t)varint_get_below(in, chunk->n_texts);
		run->first_tick = (uint32_t)varint_get_below(in, chunk->n_ticks);
		run->n_ticks = (uint32_t)varint_get_below(in, chunk->n_ticks - run->first_tick + 1);
		run->n_rows = (uint32_t)varint_get_below(in, run->n_ticks + 1);
		if (run->flags & RUN_APART)
			run->rows.left = (size_t)varint_get_below(in, HISTORY_BLOCK_SIZE_MAX);
		else if (run->n_rows > 0)
			run->rows = varint_get_bytes(in);
	}
	return 0;
}

int counter_chunk_parse(const struct history_block *block, struct parsed_chunk *ret)
{
	struct cursor in = { .at = block->data, .left = block->size };

	*ret = (struct parsed_chunk){};
	if (parse_ticks(&in, block, ret) < 0 || parse_texts(&in, ret) < 0 ||
	    parse_runs(&in, ret) < 0)
		return -ENOMEM;
	return in.failed || in.left > 0 ? -EBADMSG : 0;
}

void counter_chunk_deinit(struct parsed_chunk *chunk)
{
	free(chunk->ticks);
	free(chunk->texts);
	free(chunk->runs);
	*chunk = (struct parsed_chunk){};
}
