#include "daemon/sample/store/sample-store.h"

#include "lib/base/clock.h"
#include "lib/base/hash.h"

#include <sys/param.h>

/* A chunk goes as a whole, so a quiet cgroup's must not span much time. */
#define CHUNK_SPAN_NS (60 * NS_PER_S)

enum {
	CHUNK_SIZE_MIN = 512,
	CHUNK_SIZE_MAX = 16 * 1024
};

static void charge(struct archive *archive, struct shelf *shelf, size_t bytes)
{
	struct share *share = shelf->share;

	shelf->bytes += bytes;
	prioq_update(&share->shelves, shelf->queue_index, prioq_descending(shelf->bytes));
	share->bytes += bytes;
	prioq_update(&archive->shares, share->queue_index, prioq_descending(share->bytes));
	archive->bytes += bytes;
}

static void refund(struct archive *archive, struct shelf *shelf, size_t bytes)
{
	charge(archive, shelf, -bytes);
}

static size_t shelf_overhead(const char *path)
{
	return sizeof(struct shelf) + strlen(path) + sizeof(struct share);
}

static void share_free_if_empty(struct archive *archive, struct share *share)
{
	if (share->shelves.count > 0)
		return;
	id_map_remove(&archive->shares_by_key, share->key);
	prioq_remove(&archive->shares, share->queue_index);
	prioq_deinit(&share->shelves);
	free(share);
}

static struct share *share_of(struct archive *archive, const struct sampled_cgroup *cgroup)
{
	const uint64_t key = hash_add_text(0, cgroup->path, cgroup->cover.owner_length);
	struct share *share = id_map_get(&archive->shares_by_key, key);

	if (share)
		return share;
	share = calloc(1, sizeof(*share));
	if (!share ||
	    prioq_put(&archive->shares, prioq_descending(0), share, &share->queue_index) < 0) {
		free(share);
		return NULL;
	}
	share->key = key;
	if (id_map_put(&archive->shares_by_key, key, share) < 0)
		share_free_if_empty(archive, TAKE(share));
	return share;
}

static void shelf_free_if_empty(struct archive *archive, struct shelf *shelf)
{
	if (!LIST_EMPTY(&shelf->tracks))
		return;
	refund(archive, shelf, shelf_overhead(shelf->path));
	id_map_remove(&archive->shelves_by_cgroup, shelf->cgroup_id);
	LIST_REMOVE(shelf, link);
	prioq_remove(&shelf->share->shelves, shelf->queue_index);
	share_free_if_empty(archive, shelf->share);
	free(shelf);
}

static struct shelf *shelf_new(struct archive *archive, const struct sampled_cgroup *cgroup)
{
	const size_t size = strlen(cgroup->path) + 1;
	struct share *share = share_of(archive, cgroup);
	struct shelf *shelf = share ? calloc(1, sizeof(*shelf) + size) : NULL;

	if (!shelf ||
	    prioq_put(&share->shelves, prioq_descending(0), shelf, &shelf->queue_index) < 0) {
		free(shelf);
		if (share)
			share_free_if_empty(archive, share);
		return NULL;
	}
	shelf->share = share;
	shelf->cgroup_id = cgroup->id;
	memcpy(shelf->path, cgroup->path, size);
	LIST_INSERT_HEAD(&archive->shelves, shelf, link);
	charge(archive, shelf, shelf_overhead(shelf->path));

	if (id_map_put(&archive->shelves_by_cgroup, cgroup->id, shelf) < 0)
		shelf_free_if_empty(archive, TAKE(shelf));
	return shelf;
}

/* A process's memory counts where its latest sample is, and so against the cgroup that runs it. */
static void set_payer(struct archive *archive, struct process *process, struct chunk *payer)
{
	if (process->payer)
		refund(archive, process->payer->track->shelf, process->charged);
	process->payer = payer;
	process->charged = process->bytes;
	if (payer)
		charge(archive, payer->track->shelf, process->charged);
}

/* The track goes with its last chunk. Returns the number of samples. */
static uint64_t drop_oldest(struct archive *archive, struct track *track)
{
	_cleanup_free_ struct chunk *chunk = track->oldest;
	const struct entry *entry = NULL;
	uint64_t count = 0;

	for (size_t at = 0; (entry = chunk_entry(chunk, at)); at += entry_size(entry), count++) {
		if (entry->process->payer == chunk)
			set_payer(archive, entry->process, NULL);
		processes_release(archive->processes, entry->process);
	}
	archive->n_samples -= count;
	refund(archive, track->shelf, sizeof(*chunk) + chunk->size);

	track->oldest = chunk->next;
	if (!track->oldest) {
		refund(archive, track->shelf, sizeof(*track));
		LIST_REMOVE(track, link);
		stream_unref(track->desc);
		free(track);
	}
	return count;
}

static void evict(struct archive *archive)
{
	struct share *share = prioq_peek(&archive->shares);
	struct shelf *shelf = prioq_peek(&share->shelves);
	struct track *track = LIST_FIRST(&shelf->tracks);

	for (struct track *other = track; other; other = LIST_NEXT(other, link))
		if (other->oldest->last_ns < track->oldest->last_ns)
			track = other;

	const uint64_t newest_ns = track->oldest->last_ns;

	shelf->evicted_ns[track->desc->event_set.kind] = newest_ns;
	archive->n_evicted += drop_oldest(archive, track);
	if (!LIST_EMPTY(&shelf->tracks))
		return;

	share->shelf_vanished_ns = MAX(share->shelf_vanished_ns, newest_ns);
	archive->shelf_vanished_ns = MAX(archive->shelf_vanished_ns, newest_ns);
	if (share->shelves.count == 1)
		archive->share_vanished_ns = MAX(archive->share_vanished_ns, newest_ns);
	shelf_free_if_empty(archive, shelf);
}

static void fit(struct archive *archive)
{
	while (archive->bytes > archive->bytes_max)
		evict(archive);
}

static struct track *track_of(const struct shelf *shelf, const struct event_desc *desc)
{
	struct track *track = NULL;

	LIST_FOREACH(track, &shelf->tracks, link)
		if (track->desc == desc)
			break;
	return track;
}

/* Each is twice what the last one held, so a busy cgroup gets large ones and a quiet one small. */
static struct chunk *add_chunk(struct archive *archive, struct shelf *shelf, struct track *track,
                               struct event_desc *desc, size_t needed)
{
	const size_t grown = track ? MIN(2 * track->newest->used, CHUNK_SIZE_MAX) : 0;
	const size_t size = MAX(MAX(grown, CHUNK_SIZE_MIN), needed);
	_cleanup_free_ struct chunk *chunk = malloc(sizeof(*chunk) + size);

	if (!chunk)
		return NULL;
	if (track) {
		track->newest->next = chunk;
	} else {
		track = malloc(sizeof(*track));
		if (!track)
			return NULL;
		*track =
			(struct track){ .shelf = shelf, .desc = stream_ref(desc), .oldest = chunk };
		LIST_INSERT_HEAD(&shelf->tracks, track, link);
		charge(archive, shelf, sizeof(*track));
	}
	*chunk = (struct chunk){ .track = track, .size = size };
	track->newest = chunk;
	charge(archive, shelf, sizeof(*chunk) + size);
	return TAKE(chunk);
}

static struct chunk *chunk_for(struct archive *archive, const struct sampled_cgroup *cgroup,
                               struct event_desc *desc, const struct record *sample)
{
	const size_t needed = sizeof(struct entry) + sample->size;
	struct shelf *shelf = id_map_get(&archive->shelves_by_cgroup, cgroup->id);

	if (!shelf)
		shelf = shelf_new(archive, cgroup);
	if (!shelf)
		return NULL;

	struct track *track = track_of(shelf, desc);
	struct chunk *chunk = track ? track->newest : NULL;

	if (track && chunk->size - chunk->used >= needed &&
	    sample->time_ns < chunk->first_ns + CHUNK_SPAN_NS)
		return chunk;

	chunk = add_chunk(archive, shelf, track, desc, needed);
	if (chunk)
		chunk->first_ns = sample->time_ns;
	else
		shelf_free_if_empty(archive, shelf);
	return chunk;
}

int archive_add(struct archive *archive, const struct sampled_cgroup *cgroup,
                struct event_desc *desc, const struct record *sample)
{
	if (sample->size > ARCHIVE_SAMPLE_SIZE_MAX)
		return -E2BIG;

	struct process *process = processes_claim(archive->processes, sample);
	struct chunk *chunk = process ? chunk_for(archive, cgroup, desc, sample) : NULL;

	if (!chunk) {
		if (process)
			processes_release(archive->processes, process);
		return -ENOMEM;
	}

	struct entry *entry = (void *)((char *)chunk->words + chunk->used);

	*entry = (struct entry){ process, sample->time_ns, sample->sample.period };
	memcpy(entry->record, sample->bytes, sample->size);
	chunk->used += entry_size(entry);
	chunk->last_ns = MAX(chunk->last_ns, sample->time_ns);
	archive->n_samples++;

	if (process->payer != chunk || process->charged != process->bytes)
		set_payer(archive, process, chunk);
	fit(archive);
	return 0;
}

static void purge_track(struct archive *archive, struct track *track, uint64_t before_ns)
{
	for (bool more = true; more && MIN(track->oldest->last_ns, UINT64_MAX - 1) < before_ns;) {
		more = track->oldest->next;
		drop_oldest(archive, track);
	}
}

/* Without a coverage, every kind is covered. */
static void purge_all(struct archive *archive, uint64_t before_ns, const struct coverage *coverage)
{
	for (struct shelf *shelf = LIST_FIRST(&archive->shelves), *next_shelf = NULL; shelf;
	     shelf = next_shelf) {
		const uint32_t uncovered = coverage ? ~coverage_of(coverage, shelf->path).kinds : 0;

		next_shelf = LIST_NEXT(shelf, link);
		for (struct track *track = LIST_FIRST(&shelf->tracks), *next = NULL; track;
		     track = next) {
			next = LIST_NEXT(track, link);
			purge_track(archive, track,
			            uncovered >> track->desc->event_set.kind & 1 ? UINT64_MAX
			                                                         : before_ns);
		}
		shelf_free_if_empty(archive, shelf);
	}
}

void archive_expire(struct archive *archive, uint64_t now_ns)
{
	purge_all(archive, now_ns - MIN(now_ns, archive->span_ns), NULL);
	fit(archive);
}

void archive_restrict(struct archive *archive, const struct coverage *coverage)
{
	purge_all(archive, 0, coverage);
}

void archive_deinit(struct archive *archive)
{
	archive_restrict(archive, &(struct coverage){});
	id_map_deinit(&archive->shares_by_key);
	id_map_deinit(&archive->shelves_by_cgroup);
	prioq_deinit(&archive->shares);
}
