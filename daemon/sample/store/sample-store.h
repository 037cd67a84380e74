/*
 * The sample store: the samples of the last minutes, as the kernel wrote them.
 *
 *     store -> group -> cgroup -> stream -> chunk -> sample
 *
 * A stream has one cgroup's samples of one event, in the order in which they were added. They are
 * kept in chunks, and only whole chunks are dropped. At the limit on memory, the store evicts the
 * oldest chunk of the largest stream of the largest cgroup of the largest group: see
 * cgroup-accounts.h.
 *
 * Before that, workers sum the samples (see daemon/history/sample-recorder.h). Each takes whole
 * generations of chunks. Summed chunks are evicted early, which leaves room for those that are not.
 */
#pragma once

#include "daemon/sample/setup/coverage.h"
#include "daemon/sample/setup/event-desc.h"
#include "daemon/sample/store/gaps.h"
#include "daemon/sample/store/processes.h"

/* A replay adds two words to a sample, and must still fit it in a record. */
enum {
	STORED_SAMPLE_SIZE_MAX = RECORD_SIZE_MAX - 2 * sizeof(uint64_t),
	STORE_LOSSES_MAX = 16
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
	uint64_t generation;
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
	/* The capacity of its chunks. */
	size_t bytes;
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

/* Samples of a subtree were evicted before any worker had them. */
struct store_loss {
	uint64_t subtree;
	uint64_t time_ns;
	/* One of its cgroups. */
	char *path;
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

	/* There is a store on disk, so samples stay until they are summed. */
	bool keeps_unsummed;
	/* Generations: for new chunks, of the newest chunk, and the first that is not summed. */
	uint64_t generation;
	uint64_t newest_generation;
	uint64_t first_unsummed;
	/* What the summed blocks take of bytes_max. */
	size_t summed_bytes;
	/* The last worker was started for lack of room, so less of it is left to summed chunks. */
	bool is_busy;
	/* Chunks that were evicted while a worker was summing them. */
	uint64_t n_evicted_early;
	/* The time of the newest sample that has been dropped for room, and is in no block. */
	uint64_t lost_ns;
	/* The same by subtree, for the latest, and for all that those do not account for. */
	struct store_loss losses[STORE_LOSSES_MAX];
	uint64_t others_lost_ns;
	/* The time of the newest sample that a reload has dropped. */
	uint64_t restricted_ns;
	/* Gets the samples that are evicted before any worker has them. */
	struct gaps *gaps;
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

/* Says that samples of any cgroup, up to that time, may have been dropped for room. */
void sample_store_note_loss(struct sample_store *store, uint64_t time_ns);

/* Whether samples must be summed now, if none is to be lost. */
bool sample_store_is_filling(const struct sample_store *store);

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
