/*
 * The sample store: the samples of the last minutes, as the kernel wrote them.
 *
 *     store -> group -> cgroup -> stream -> chunk -> sample
 *
 * A stream has one cgroup's samples of one event, in the order in which they were added. They are
 * kept in chunks, and only whole chunks are dropped. At the limit on memory, the store evicts the
 * oldest chunk of the largest cgroup of the largest group: see cgroup-accounts.h.
 */
#pragma once

#include "daemon/sample/setup/coverage.h"
#include "daemon/sample/setup/event-desc.h"
#include "daemon/sample/store/processes.h"

/* A replay adds two words to a sample, and must still fit it in a record. */
enum {
	STORED_SAMPLE_SIZE_MAX = RECORD_SIZE_MAX - 2 * sizeof(uint64_t)
};

struct stored_sample {
	struct process *process;
	uint64_t time_ns;
	/* The record's period, scaled if the event was multiplexed. */
	uint64_t period;
	/* The whole PERF_RECORD_SAMPLE. */
	struct perf_event_header record[];
};

struct store_chunk {
	struct store_chunk *next;
	struct store_stream *stream;
	/* The times of its first and its latest sample. */
	uint64_t first_ns;
	uint64_t last_ns;
	/* The capacity of words, and how much of it is used, in bytes. The samples are adjacent. */
	size_t size;
	size_t used;
	uint64_t words[];
};

/* It exists for as long as it has chunks. */
struct store_stream {
	LIST_ENTRY(store_stream) link;
	struct store_cgroup *cgroup;
	struct event_desc *desc;
	struct store_chunk *oldest;
	struct store_chunk *newest;
};

/* It exists for as long as it has streams, even if the cgroup has been removed. */
struct store_cgroup {
	struct cgroup_account account;
	LIST_ENTRY(store_cgroup) link;
	LIST_HEAD(, store_stream) streams;
	/* For each kind, the time of the newest sample that has been evicted. */
	uint64_t evicted_ns[N_SAMPLE_KINDS];
	char path[];
};

struct sample_store {
	struct processes *processes;
	struct cgroup_accounts accounts;
	LIST_HEAD(, store_cgroup) cgroups;
	/* History= and HistoryMemoryMax=. */
	uint64_t span_ns;
	size_t bytes_max;

	/* The memory in use, including the processes that the samples point to. */
	size_t bytes;
	uint64_t n_samples;
	/* Samples evicted since pmud started. Those that expired do not count. */
	uint64_t n_evicted;
	/*
	 * When eviction takes all the remaining samples of a cgroup, or of a whole group, these are
	 * raised to the time of the newest sample that it took. Each group has a cgroup_evicted_ns
	 * for its own cgroups too.
	 */
	uint64_t cgroup_evicted_ns;
	uint64_t group_evicted_ns;
};

void sample_store_deinit(struct sample_store *store);

/* Copies the sample, and evicts others if need be. Fails with -E2BIG or -ENOMEM. */
int sample_store_add(struct sample_store *store, struct cgroup_key key, const char *path,
                     struct event_desc *desc, const struct record *sample);

/*
 * The same for a sample that has been held back, and whose PID may run another program by now. The
 * caller has a reference to its process from processes_ref_sample(), and keeps that.
 */
int sample_store_add_late(struct sample_store *store, struct cgroup_key key, const char *path,
                          struct event_desc *desc, const struct record *sample,
                          struct process *process);

/* Drops the chunks that are older than span_ns, and evicts down to bytes_max. */
void sample_store_expire(struct sample_store *store, uint64_t now_ns);

/* Drops the streams whose cgroup and kind the coverage does not include. */
void sample_store_restrict(struct sample_store *store, const struct coverage *coverage);

/* The sample at that offset in bytes, or NULL past the last. */
static inline const struct stored_sample *store_chunk_sample(const struct store_chunk *chunk,
                                                             size_t offset)
{
	return offset < chunk->used ? (const void *)((const char *)chunk->words + offset) : NULL;
}

static inline size_t stored_sample_size(const struct stored_sample *sample)
{
	return sizeof(*sample) + sample->record->size;
}
