#include "lib/perfdata/deferred-callchains.h"

#include "lib/base/cleanup.h"
#include "lib/base/list.h"

#include <string.h>
#include <sys/param.h>

enum {
	/* The limit on queued_bytes, and also that on unqueued_bytes. */
	MEMORY_MAX = 128 * 1024 * 1024,
	/* The marker and the cookie. */
	DEFERRAL_WORDS = 2
};

struct pending_record {
	TAILQ_ENTRY(pending_record) in_queue;
	STAILQ_ENTRY(pending_record) in_thread;
	/* The thread whose callchain this sample waits for, or NULL if the record is complete. */
	struct deferred_thread *thread;
	/* A parked sample was taken out of a full queue, so that later records can pass it. */
	bool is_parked;
	const struct evsel *event;
	uint8_t *bytes;
	size_t size;
};

struct deferred_thread {
	STAILQ_HEAD(, pending_record) waiting;
	/*
	 * The thread's latest callchain. It is kept because a sample taken just after the kernel
	 * wrote it has the same cookie.
	 */
	struct record_deferred chain;
};

static size_t memory_of(const struct pending_record *pending)
{
	return sizeof(*pending) + pending->size;
}

static void pending_free(struct pending_record *pending)
{
	free(pending->bytes);
	free(pending);
}

static void free_callchain(struct deferred_callchains *deferred, struct deferred_thread *thread)
{
	deferred->unqueued_bytes -= thread->chain.n_frames * sizeof(uint64_t);
	free((void *)thread->chain.frames);
	thread->chain = (struct record_deferred){};
}

void deferred_callchains_init(struct deferred_callchains *deferred,
                              int (*deliver)(void *context, struct record *record), void *context)
{
	*deferred = (struct deferred_callchains){ .deliver = deliver, .context = context };
	TAILQ_INIT(&deferred->queue);
}

void deferred_callchains_deinit(struct deferred_callchains *deferred)
{
	for (size_t i = 0; i < id_map_count(&deferred->threads); i++) {
		struct deferred_thread *thread = id_map_at(&deferred->threads, i);

		for (struct pending_record *pending = STAILQ_FIRST(&thread->waiting), *next = NULL;
		     pending; pending = next) {
			next = STAILQ_NEXT(pending, in_thread);
			if (pending->is_parked)
				pending_free(pending);
		}
		free_callchain(deferred, thread);
		free(thread);
	}
	id_map_deinit(&deferred->threads);
	TAILQ_FOREACH_SAFE(pending, &deferred->queue, in_queue)
		pending_free(pending);
}

static bool is_deferred(const struct record *record)
{
	const struct record_sample *sample = &record->sample;

	return record->type == PERF_RECORD_SAMPLE && sample->n_callchain >= DEFERRAL_WORDS &&
	       sample->callchain[sample->n_callchain - DEFERRAL_WORDS] ==
	               RECORD_CONTEXT_USER_DEFERRED;
}

static uint64_t cookie_of(const struct record *record)
{
	return record->type == PERF_RECORD_SAMPLE
	               ? record->sample.callchain[record->sample.n_callchain - 1]
	               : record->deferred.cookie;
}

/* Finds or adds the record's thread. If records have no TID, each cookie counts as a thread. */
static struct deferred_thread *thread_of(struct deferred_callchains *deferred,
                                         const struct record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	const uint64_t key = attr->sample_id_all && (attr->sample_type & PERF_SAMPLE_TID)
	                             ? record->tid
	                             : cookie_of(record);
	struct deferred_thread *thread = id_map_get(&deferred->threads, key);

	if (thread)
		return thread;
	thread = calloc(1, sizeof(*thread));
	if (!thread || id_map_put(&deferred->threads, key, thread) < 0) {
		free(thread);
		return NULL;
	}
	STAILQ_INIT(&thread->waiting);
	return thread;
}

/* The record was decoded once before it was queued, so this cannot fail. */
static struct record decode_pending(const struct pending_record *pending)
{
	struct record record = {};

	record_decode(pending->event, pending->bytes, pending->size, &record, NULL);
	return record;
}

/*
 * Replaces the sample's marker and cookie with the chain's frames. If chain is NULL or has another
 * cookie, it only removes them.
 */
static int merge_callchain(struct deferred_callchains *deferred, struct pending_record *pending,
                           const struct record_deferred *chain)
{
	const struct record record = decode_pending(pending);
	const struct record_sample *sample = &record.sample;
	const size_t word = sizeof(uint64_t);
	const size_t start = (size_t)((const uint8_t *)sample->callchain - pending->bytes);
	const size_t marker = start + (sample->n_callchain - DEFERRAL_WORDS) * word;
	const size_t rest = pending->size - marker - DEFERRAL_WORDS * word;
	const bool matches = chain && chain->cookie == cookie_of(&record);
	const size_t n_frames =
		matches ? MIN(chain->n_frames, (RECORD_SIZE_MAX - marker - rest) / word - 1) : 0;
	const size_t n_added = n_frames > 0 ? 1 + n_frames : 0;
	const uint64_t length = sample->n_callchain - DEFERRAL_WORDS + n_added;
	const uint64_t user = PERF_CONTEXT_USER;
	const uint16_t size = (uint16_t)(marker + n_added * word + rest);
	uint8_t *bytes = malloc(size);

	if (!bytes)
		return -ENOMEM;
	memcpy(bytes, pending->bytes, marker);
	memcpy(bytes + offsetof(struct perf_event_header, size), &size, sizeof(size));
	memcpy(bytes + start - word, &length, word);
	if (n_frames > 0) {
		memcpy(bytes + marker, &user, word);
		memcpy(bytes + marker + word, chain->frames, n_frames * word);
	}
	memcpy(bytes + size - rest, pending->bytes + pending->size - rest, rest);

	deferred->n_incomplete += !matches;
	deferred->queued_bytes = deferred->queued_bytes - pending->size + size;
	free(pending->bytes);
	pending->bytes = bytes;
	pending->size = size;
	return 0;
}

/* Completes all of a thread's waiting samples. chain is NULL if none will come. */
static int complete_waiting(struct deferred_callchains *deferred, struct deferred_thread *thread,
                            const struct record_deferred *chain)
{
	for (struct pending_record *pending = NULL; (pending = STAILQ_FIRST(&thread->waiting));) {
		STAILQ_REMOVE_HEAD(&thread->waiting, in_thread);
		pending->thread = NULL;
		if (pending->is_parked) {
			pending->is_parked = false;
			deferred->unqueued_bytes -= memory_of(pending);
			deferred->queued_bytes += memory_of(pending);
			TAILQ_INSERT_TAIL(&deferred->queue, pending, in_queue);
		}
		if (merge_callchain(deferred, pending, chain) < 0)
			return -ENOMEM;
	}
	return 0;
}

/*
 * Delivers the records before the first waiting sample. If the queue is full, parks that sample and
 * goes on.
 */
static int deliver_ready(struct deferred_callchains *deferred)
{
	struct pending_record *pending = TAILQ_FIRST(&deferred->queue);
	int r = 0;

	while (r >= 0 && pending && (!pending->thread || deferred->queued_bytes > MEMORY_MAX)) {
		if (pending->thread && deferred->unqueued_bytes > MEMORY_MAX &&
		    complete_waiting(deferred, pending->thread, NULL) < 0)
			return -ENOMEM;

		struct pending_record *next = TAILQ_NEXT(pending, in_queue);

		TAILQ_REMOVE(&deferred->queue, pending, in_queue);
		deferred->queued_bytes -= memory_of(pending);
		if (pending->thread) {
			pending->is_parked = true;
			deferred->unqueued_bytes += memory_of(pending);
		} else {
			struct record record = decode_pending(pending);

			r = deferred->deliver(deferred->context, &record);
			pending_free(pending);
		}
		pending = next;
	}
	return r;
}

/* Inserts a copy of the record before another, or at the end if before is NULL. */
static struct pending_record *enqueue_copy(struct deferred_callchains *deferred,
                                           const struct record *record,
                                           struct pending_record *before)
{
	struct pending_record *pending = malloc(sizeof(*pending));
	uint8_t *bytes = pending ? malloc(record->size) : NULL;

	if (!bytes) {
		free(pending);
		return NULL;
	}
	*pending = (struct pending_record){ .event = record->event,
		                            .bytes = memcpy(bytes, record->bytes, record->size),
		                            .size = record->size };
	deferred->queued_bytes += memory_of(pending);
	if (before)
		TAILQ_INSERT_BEFORE(before, pending, in_queue);
	else
		TAILQ_INSERT_TAIL(&deferred->queue, pending, in_queue);
	return pending;
}

static int add_deferred_sample(struct deferred_callchains *deferred, const struct record *record)
{
	struct deferred_thread *thread = thread_of(deferred, record);
	struct pending_record *pending = thread ? enqueue_copy(deferred, record, NULL) : NULL;

	if (!pending)
		return -ENOMEM;
	if (thread->chain.frames && thread->chain.cookie == cookie_of(record))
		return merge_callchain(deferred, pending, &thread->chain);
	pending->thread = thread;
	STAILQ_INSERT_TAIL(&thread->waiting, pending, in_thread);
	return 0;
}

static int add_callchain(struct deferred_callchains *deferred, const struct record *record)
{
	struct deferred_thread *thread = thread_of(deferred, record);
	const size_t size = record->deferred.n_frames * sizeof(uint64_t);

	if (!thread || complete_waiting(deferred, thread, &record->deferred) < 0)
		return -ENOMEM;
	free_callchain(deferred, thread);
	if (deferred->unqueued_bytes > MEMORY_MAX)
		return 0;

	void *frames = malloc(size + 1);

	if (!frames)
		return -ENOMEM;
	thread->chain = record->deferred;
	thread->chain.frames = memcpy(frames, record->deferred.frames, size);
	deferred->unqueued_bytes += size;
	return 0;
}

static bool loads_code(const struct record *record)
{
	if (record->type == PERF_RECORD_COMM)
		return record->misc & PERF_RECORD_MISC_COMM_EXEC;
	return (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) &&
	       record->mmap.executable;
}

static int add_other_record(struct deferred_callchains *deferred, const struct record *record)
{
	struct deferred_thread *thread = id_map_get(&deferred->threads, record->tid);
	struct pending_record *first = thread ? STAILQ_FIRST(&thread->waiting) : NULL;

	if (thread && record->type == PERF_RECORD_EXIT) {
		free_callchain(deferred, thread);
		if (complete_waiting(deferred, thread, NULL) < 0)
			return -ENOMEM;
	}
	/*
	 * A sample inside execve gets the new program's callchain, so that program's exec and mmap
	 * records are moved ahead of the sample.
	 */
	if (!first || first->is_parked || !loads_code(record))
		first = NULL;
	return enqueue_copy(deferred, record, first) ? 0 : -ENOMEM;
}

int deferred_callchains_add(struct deferred_callchains *deferred, struct record *record)
{
	int r = 0;

	if (record->type == RECORD_CALLCHAIN_DEFERRED)
		r = add_callchain(deferred, record);
	else if (is_deferred(record))
		r = add_deferred_sample(deferred, record);
	else if (id_map_count(&deferred->threads) > 0)
		r = add_other_record(deferred, record);
	else
		return deferred->deliver(deferred->context, record);
	return r < 0 ? r : deliver_ready(deferred);
}

int deferred_callchains_finish(struct deferred_callchains *deferred)
{
	for (size_t i = 0; i < id_map_count(&deferred->threads); i++) {
		struct deferred_thread *thread = id_map_at(&deferred->threads, i);

		if (complete_waiting(deferred, thread, NULL) < 0)
			return -ENOMEM;
	}
	return deliver_ready(deferred);
}
