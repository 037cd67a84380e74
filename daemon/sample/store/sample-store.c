#include "daemon/sample/store/sample-store.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/list.h"

#include <sys/param.h>

/* A chunk expires as a whole, so even one that fills slowly must not span much time. */
#define CHUNK_SPAN_NS (60 * NS_PER_S)

enum {
	CHUNK_SIZE_MIN = 512,
	CHUNK_SIZE_MAX = 16 * 1024
};

static void charge(struct sample_store *store, struct store_cgroup *cgroup, size_t bytes)
{
	cgroup_accounts_charge(&store->accounts, &cgroup->account, bytes, bytes);
	store->bytes += bytes;
}

static void refund(struct sample_store *store, struct store_cgroup *cgroup, size_t bytes)
{
	charge(store, cgroup, -bytes);
}

static size_t cgroup_overhead(const char *path)
{
	return sizeof(struct store_cgroup) + strlen(path) + sizeof(struct account_group);
}

/* Finds or adds the cgroup. NULL if out of memory. */
static struct store_cgroup *ensure_cgroup(struct sample_store *store, struct cgroup_key key,
                                          const char *path)
{
	struct store_cgroup *cgroup = id_map_get(&store->accounts.by_id, key.id);

	if (cgroup)
		return cgroup;
	cgroup = cgroup_accounts_add(&store->accounts, key, sizeof(*cgroup) + strlen(path) + 1);
	if (!cgroup)
		return NULL;
	memcpy(cgroup->path, path, strlen(path) + 1);
	LIST_INSERT_HEAD(&store->cgroups, cgroup, link);
	charge(store, cgroup, cgroup_overhead(path));
	return cgroup;
}

static void cgroup_free_if_empty(struct sample_store *store, struct store_cgroup *cgroup)
{
	if (!LIST_EMPTY(&cgroup->streams))
		return;
	refund(store, cgroup, cgroup_overhead(cgroup->path));
	LIST_REMOVE(cgroup, link);
	cgroup_accounts_remove(&store->accounts, &cgroup->account);
}

/*
 * A process's memory is charged to the chunk that has its latest sample, and so to the cgroup that
 * it runs in. With a NULL chunk, the charge is only refunded.
 */
static void charge_process(struct sample_store *store, struct process *process,
                           struct store_chunk *chunk)
{
	if (process->charged_chunk)
		refund(store, process->charged_chunk->stream->cgroup, process->charged_bytes);
	process->charged_chunk = chunk;
	process->charged_bytes = process->bytes;
	if (chunk)
		charge(store, chunk->stream->cgroup, process->charged_bytes);
}

/* Returns the number of samples in the chunk. The stream is freed with its last chunk. */
static uint64_t drop_oldest_chunk(struct sample_store *store, struct store_stream *stream)
{
	_cleanup_free_ struct store_chunk *chunk = stream->oldest;
	const struct stored_sample *sample = NULL;
	uint64_t count = 0;

	for (size_t at = 0; (sample = store_chunk_sample(chunk, at));
	     at += stored_sample_size(sample)) {
		if (sample->process->charged_chunk == chunk)
			charge_process(store, sample->process, NULL);
		processes_unref_sample(store->processes, sample->process);
		count++;
	}
	store->n_samples -= count;
	stream->bytes -= chunk->size;
	refund(store, stream->cgroup, sizeof(*chunk) + chunk->size);

	stream->oldest = chunk->next;
	if (!stream->oldest) {
		refund(store, stream->cgroup, sizeof(*stream));
		LIST_REMOVE(stream, link);
		event_desc_unref(stream->desc);
		free(stream);
	}
	return count;
}

static struct store_stream *stream_to_evict(const struct sample_store *store)
{
	const struct store_cgroup *cgroup = cgroup_accounts_largest(&store->accounts);
	struct store_stream *stream = LIST_FIRST(&cgroup->streams);

	for (struct store_stream *other = stream; other; other = LIST_NEXT(other, link))
		if (other->bytes > stream->bytes)
			stream = other;
	return stream;
}

void sample_store_note_loss(struct sample_store *store, uint64_t time_ns)
{
	store->lost_ns = MAX(store->lost_ns, time_ns);
	store->others_lost_ns = MAX(store->others_lost_ns, time_ns);
}

/* It takes the subtree's own entry, or else the oldest. */
static void note_loss_of(struct sample_store *store, const struct store_cgroup *cgroup,
                         uint64_t time_ns)
{
	const uint64_t subtree = cgroup->account.group->subtree;
	struct store_loss *loss = store->losses;

	for (size_t i = 1; i < STORE_LOSSES_MAX && loss->subtree != subtree; i++)
		if (store->losses[i].subtree == subtree || store->losses[i].time_ns < loss->time_ns)
			loss = &store->losses[i];
	if (loss->subtree != subtree || !loss->path) {
		sample_store_note_loss(store, loss->time_ns);
		free(loss->path);
		*loss = (struct store_loss){ .subtree = subtree, .path = strdup(cgroup->path) };
	}
	if (!loss->path)
		sample_store_note_loss(store, time_ns);
	loss->time_ns = MAX(loss->time_ns, time_ns);
	store->lost_ns = MAX(store->lost_ns, time_ns);
}

static void evict_chunk(struct sample_store *store, struct store_stream *stream)
{
	struct store_cgroup *cgroup = stream->cgroup;
	struct account_group *group = cgroup->account.group;
	const uint64_t identity = stream->desc->event_set.identity;
	const uint64_t generation = stream->oldest->generation;
	const uint64_t newest_ns = stream->oldest->last_ns;
	uint64_t *evicted_ns = &cgroup->evicted_ns[stream->desc->event_set.kind];
	const uint64_t count = drop_oldest_chunk(store, stream);

	*evicted_ns = MAX(*evicted_ns, newest_ns);
	store->n_evicted += count;
	if (generation == store->generation)
		note_loss_of(store, cgroup, newest_ns);
	else if (generation >= store->first_unsummed)
		store->n_evicted_early++;
	if (generation == store->generation && store->gaps)
		gaps_add(store->gaps, identity, newest_ns, (struct gap_counts){ .lost = count });
	if (!LIST_EMPTY(&cgroup->streams))
		return;

	group->cgroup_evicted_ns = MAX(group->cgroup_evicted_ns, newest_ns);
	store->cgroup_evicted_ns = MAX(store->cgroup_evicted_ns, newest_ns);
	if (group->accounts.count == 1)
		store->group_evicted_ns = MAX(store->group_evicted_ns, newest_ns);
	cgroup_free_if_empty(store, cgroup);
}

static size_t room_for_chunks(const struct sample_store *store)
{
	return store->bytes_max - MIN(store->summed_bytes, store->bytes_max);
}

/* Only the largest stream's chunk is looked at, so a quiet cgroup keeps its summed ones. */
static void evict_to_limit(struct sample_store *store)
{
	const size_t room = room_for_chunks(store);

	while (store->bytes > room / (store->is_busy ? 4 : 2)) {
		struct store_stream *stream = stream_to_evict(store);

		if (store->bytes <= room && stream->oldest->generation >= store->first_unsummed)
			return;
		evict_chunk(store, stream);
	}
}

bool sample_store_is_filling(const struct sample_store *store)
{
	return store->newest_generation >= store->first_unsummed &&
	       store->bytes > room_for_chunks(store) / 8 * 5;
}

/*
 * stream is NULL if the cgroup has none for the event yet. A new chunk has room for twice the bytes
 * that the previous chunk holds, so a busy cgroup gets large chunks and a quiet one small ones.
 */
static struct store_chunk *add_chunk(struct sample_store *store, struct store_cgroup *cgroup,
                                     struct store_stream *stream, struct event_desc *desc,
                                     size_t needed)
{
	const size_t grown = stream ? MIN(2 * stream->newest->used, CHUNK_SIZE_MAX) : 0;
	const size_t size = MAX(MAX(grown, CHUNK_SIZE_MIN), needed);
	_cleanup_free_ struct store_chunk *chunk = malloc(sizeof(*chunk) + size);

	if (!chunk)
		return NULL;
	if (stream) {
		stream->newest->next = chunk;
	} else {
		stream = calloc(1, sizeof(*stream));
		if (!stream)
			return NULL;
		stream->cgroup = cgroup;
		stream->desc = event_desc_ref(desc);
		stream->oldest = chunk;
		LIST_INSERT_HEAD(&cgroup->streams, stream, link);
		charge(store, cgroup, sizeof(*stream));
	}
	*chunk = (struct store_chunk){ .stream = stream,
		                       .generation = store->generation,
		                       .size = size };
	store->newest_generation = store->generation;
	stream->bytes += size;
	stream->newest = chunk;
	charge(store, cgroup, sizeof(*chunk) + size);
	return TAKE(chunk);
}

/* A chunk with room for the sample, or NULL if out of memory. */
static struct store_chunk *ensure_chunk(struct sample_store *store, struct store_cgroup *cgroup,
                                        struct event_desc *desc, const struct record *sample)
{
	const size_t needed = sizeof(struct stored_sample) + sample->size;
	struct store_stream *stream = LIST_FIRST(&cgroup->streams);

	while (stream && stream->desc != desc)
		stream = LIST_NEXT(stream, link);

	struct store_chunk *chunk = stream ? stream->newest : NULL;

	if (stream && chunk->size - chunk->used >= needed &&
	    chunk->generation == store->generation &&
	    sample->time_ns < chunk->first_ns + CHUNK_SPAN_NS)
		return chunk;

	chunk = add_chunk(store, cgroup, stream, desc, needed);
	if (chunk)
		chunk->first_ns = sample->time_ns;
	else
		cgroup_free_if_empty(store, cgroup);
	return chunk;
}

int sample_store_add_late(struct sample_store *store, struct cgroup_key key, const char *path,
                          struct event_desc *desc, const struct record *sample,
                          struct process *process)
{
	if (sample->size > STORED_SAMPLE_SIZE_MAX)
		return -E2BIG;

	struct store_cgroup *cgroup = ensure_cgroup(store, key, path);
	struct store_chunk *chunk = cgroup ? ensure_chunk(store, cgroup, desc, sample) : NULL;

	if (!chunk)
		return -ENOMEM;
	process->n_samples++;

	struct stored_sample *stored = (void *)((char *)chunk->words + chunk->used);

	*stored = (struct stored_sample){ process, sample->time_ns, sample->sample.period };
	memcpy(stored->record, sample->bytes, sample->size);
	chunk->used += stored_sample_size(stored);
	chunk->last_ns = MAX(chunk->last_ns, sample->time_ns);
	store->n_samples++;

	if (process->charged_chunk != chunk || process->charged_bytes != process->bytes)
		charge_process(store, process, chunk);
	evict_to_limit(store);
	return 0;
}

int sample_store_add(struct sample_store *store, struct cgroup_key key, const char *path,
                     struct event_desc *desc, const struct record *sample)
{
	struct process *process = processes_ref_sample(store->processes, sample);

	if (!process)
		return -ENOMEM;

	const int r = sample_store_add_late(store, key, path, desc, sample, process);

	processes_unref_sample(store->processes, process);
	return r;
}

/* Drops the chunks whose latest sample is no later than until_ns, which may free the stream. */
static void drop_until(struct sample_store *store, struct store_stream *stream, uint64_t until_ns)
{
	for (bool more = true; more && stream->oldest->last_ns <= until_ns;) {
		if (store->keeps_unsummed && stream->oldest->generation >= store->first_unsummed)
			return;
		more = stream->oldest->next;
		drop_oldest_chunk(store, stream);
	}
}

void sample_store_expire(struct sample_store *store, uint64_t now_ns)
{
	LIST_FOREACH_SAFE(cgroup, &store->cgroups, link) {
		LIST_FOREACH_SAFE(stream, &cgroup->streams, link)
			if (now_ns > store->span_ns)
				drop_until(store, stream, now_ns - store->span_ns - 1);
		cgroup_free_if_empty(store, cgroup);
	}
	evict_to_limit(store);
}

void sample_store_restrict(struct sample_store *store, const struct coverage *coverage)
{
	LIST_FOREACH_SAFE(cgroup, &store->cgroups, link) {
		const uint32_t kinds = coverage_of(coverage, cgroup->path).kinds;

		LIST_FOREACH_SAFE(stream, &cgroup->streams, link) {
			if (kinds & sample_kind_mask(stream->desc->event_set.kind))
				continue;
			store->restricted_ns = MAX(store->restricted_ns, stream->newest->last_ns);
			drop_until(store, stream, UINT64_MAX);
		}
		cgroup_free_if_empty(store, cgroup);
	}
}

void sample_store_deinit(struct sample_store *store)
{
	store->keeps_unsummed = false;
	sample_store_restrict(store, &(struct coverage){});
	cgroup_accounts_deinit(&store->accounts);
	for (size_t i = 0; i < STORE_LOSSES_MAX; i++)
		free(TAKE(store->losses[i].path));
}
