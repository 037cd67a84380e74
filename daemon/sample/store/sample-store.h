/*
 * The history: the samples of the last minutes, as the kernel wrote them.
 *
 *     archive -> share -> shelf -> track -> chunk -> entry
 *
 * A shelf is one cgroup's, and has a track for each stream. The shelves beneath one matched cgroup
 * make up a share. When memory runs out, the oldest samples go from the largest shelf of the
 * largest share. So a cgroup loses samples only while no other has more, and making children gains
 * it nothing.
 */
#pragma once

#include "daemon/sample/collect/cgroup-filter.h"
#include "daemon/sample/setup/event-desc.h"
#include "daemon/sample/store/processes.h"
#include "lib/base/prioq.h"

/* A replay adds two words to a sample, and must still fit it in a record. */
enum {
	ARCHIVE_SAMPLE_SIZE_MAX = RECORD_SIZE_MAX - 2 * sizeof(uint64_t)
};

/* The sample's record follows. */
struct entry {
	struct process *process;
	uint64_t time_ns;
	/* What the sample stands for: the record's period, scaled if the event was multiplexed. */
	uint64_t period;
	struct perf_event_header record[];
};

struct chunk {
	struct chunk *next;
	struct track *track;
	uint64_t first_ns;
	uint64_t last_ns;
	size_t size;
	size_t used;
	uint64_t words[];
};

/* Never empty. */
struct track {
	LIST_ENTRY(track) link;
	struct shelf *shelf;
	struct event_desc *desc;
	struct chunk *oldest;
	struct chunk *newest;
};

struct shelf {
	size_t bytes;
	size_t queue_index;
	LIST_ENTRY(shelf) link;
	struct share *share;
	LIST_HEAD(, track) tracks;
	uint64_t cgroup_id;
	/* For each kind, the time of the newest sample that went for want of memory. */
	uint64_t evicted_ns[N_SAMPLE_KINDS];
	char path[];
};

struct share {
	size_t bytes;
	size_t queue_index;
	struct prioq shelves;
	uint64_t key;
	/* As evicted_ns, for the last of its shelves that was evicted whole. */
	uint64_t shelf_vanished_ns;
};

struct archive {
	struct processes *processes;
	struct prioq shares;
	struct id_map shares_by_key;
	LIST_HEAD(, shelf) shelves;
	struct id_map shelves_by_cgroup;
	uint64_t span_ns;
	size_t bytes_max;

	/* With the processes that the samples point to. */
	size_t bytes;
	uint64_t n_samples;
	/* Since pmud started. */
	uint64_t n_evicted;
	/* As evicted_ns, for the last shelf and the last share that were evicted whole. */
	uint64_t shelf_vanished_ns;
	uint64_t share_vanished_ns;
};

void archive_deinit(struct archive *archive);

int archive_add(struct archive *archive, const struct sampled_cgroup *cgroup,
                struct event_desc *desc, const struct record *sample);

/* Drops what is too old or too much. */
void archive_expire(struct archive *archive, uint64_t now_ns);

/* Drops what is no longer covered. */
void archive_restrict(struct archive *archive, const struct coverage *coverage);

/* The entry at that offset, or NULL past the last. */
static inline const struct entry *chunk_entry(const struct chunk *chunk, size_t offset)
{
	return offset < chunk->used ? (const void *)((const char *)chunk->words + offset) : NULL;
}

static inline size_t entry_size(const struct entry *entry)
{
	return sizeof(*entry) + entry->record->size;
}
