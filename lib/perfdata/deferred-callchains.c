#include "lib/perfdata/deferred-callchains.h"

#include "lib/base/cleanup.h"

#include <string.h>
#include <sys/param.h>

enum {
	/* For the queue, and again for what is kept outside it. */
	FOOTPRINT_MAX = 128 * 1024 * 1024,
	/* The mark and the cookie. */
	DEFERRAL_WORDS = 2
};

struct held_record {
	TAILQ_ENTRY(held_record) in_queue;
	STAILQ_ENTRY(held_record) in_thread;
	/* The thread whose chain it waits for, or NULL. */
	struct deferred_thread *thread;
	/* It waits outside the queue, so that later records need not be held. */
	bool is_set_aside;
	const struct evsel *event;
	uint8_t *bytes;
	size_t size;
};

struct deferred_thread {
	STAILQ_HEAD(, held_record) waiting;
	/* Its latest chain. A sample that is taken just after that was written refers to it too. */
	struct record_deferred chain;
};

static size_t footprint_of(const struct held_record *held)
{
	return sizeof(*held) + held->size;
}

static void held_free(struct held_record *held)
{
	free(held->bytes);
	free(held);
}

static void forget_chain(struct data_deferred *deferred, struct deferred_thread *thread)
{
	deferred->set_aside -= thread->chain.n_frames * sizeof(uint64_t);
	free((void *)thread->chain.frames);
	thread->chain = (struct record_deferred){};
}

void data_deferred_init(struct data_deferred *deferred,
                        int (*give)(void *context, struct record *record), void *context)
{
	*deferred = (struct data_deferred){ .give = give, .context = context };
	TAILQ_INIT(&deferred->queue);
}

void data_deferred_deinit(struct data_deferred *deferred)
{
	for (size_t i = 0; i < id_map_count(&deferred->threads); i++) {
		struct deferred_thread *thread = id_map_at(&deferred->threads, i);

		for (struct held_record *held = STAILQ_FIRST(&thread->waiting), *next = NULL; held;
		     held = next) {
			next = STAILQ_NEXT(held, in_thread);
			if (held->is_set_aside)
				held_free(held);
		}
		forget_chain(deferred, thread);
		free(thread);
	}
	id_map_deinit(&deferred->threads);
	for (struct held_record *held = TAILQ_FIRST(&deferred->queue), *next = NULL; held;
	     held = next) {
		next = TAILQ_NEXT(held, in_queue);
		held_free(held);
	}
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

/* Where a deferred record does not name its thread, each cookie counts as a thread. */
static struct deferred_thread *thread_of(struct data_deferred *deferred,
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

/* It was decoded before it was held, so this cannot fail. */
static struct record decode(const struct held_record *held)
{
	struct record record = {};

	record_decode(held->event, held->bytes, held->size, &record, NULL);
	return record;
}

/* Puts the chain in the place of the mark and the cookie if it is the sample's, and else nothing.
 */
static int complete(struct data_deferred *deferred, struct held_record *held,
                    const struct record_deferred *chain)
{
	const struct record record = decode(held);
	const struct record_sample *sample = &record.sample;
	const size_t word = sizeof(uint64_t);
	const size_t start = (size_t)((const uint8_t *)sample->callchain - held->bytes);
	const size_t mark = start + (sample->n_callchain - DEFERRAL_WORDS) * word;
	const size_t rest = held->size - mark - DEFERRAL_WORDS * word;
	const bool is_its_own = chain && chain->cookie == cookie_of(&record);
	const size_t n_frames =
		is_its_own ? MIN(chain->n_frames, (RECORD_SIZE_MAX - mark - rest) / word - 1) : 0;
	const size_t n_added = n_frames > 0 ? 1 + n_frames : 0;
	const uint64_t length = sample->n_callchain - DEFERRAL_WORDS + n_added;
	const uint64_t user = PERF_CONTEXT_USER;
	const uint16_t size = (uint16_t)(mark + n_added * word + rest);
	uint8_t *bytes = malloc(size);

	if (!bytes)
		return -ENOMEM;
	memcpy(bytes, held->bytes, mark);
	memcpy(bytes + offsetof(struct perf_event_header, size), &size, sizeof(size));
	memcpy(bytes + start - word, &length, word);
	if (n_frames > 0) {
		memcpy(bytes + mark, &user, word);
		memcpy(bytes + mark + word, chain->frames, n_frames * word);
	}
	memcpy(bytes + size - rest, held->bytes + held->size - rest, rest);

	deferred->n_incomplete += !is_its_own;
	deferred->queued = deferred->queued - held->size + size;
	free(held->bytes);
	held->bytes = bytes;
	held->size = size;
	return 0;
}

/* Ends the wait of all of a thread's samples. chain is NULL if none will come. */
static int end_wait(struct data_deferred *deferred, struct deferred_thread *thread,
                    const struct record_deferred *chain)
{
	for (struct held_record *held = NULL; (held = STAILQ_FIRST(&thread->waiting));) {
		STAILQ_REMOVE_HEAD(&thread->waiting, in_thread);
		held->thread = NULL;
		if (held->is_set_aside) {
			held->is_set_aside = false;
			deferred->set_aside -= footprint_of(held);
			deferred->queued += footprint_of(held);
			TAILQ_INSERT_TAIL(&deferred->queue, held, in_queue);
		}
		if (complete(deferred, held, chain) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Gives all that is not behind a waiting sample. A full queue lets records pass that sample. */
static int drain(struct data_deferred *deferred)
{
	struct held_record *held = TAILQ_FIRST(&deferred->queue);
	int r = 0;

	while (r >= 0 && held && (!held->thread || deferred->queued > FOOTPRINT_MAX)) {
		if (held->thread && deferred->set_aside > FOOTPRINT_MAX &&
		    end_wait(deferred, held->thread, NULL) < 0)
			return -ENOMEM;

		struct held_record *next = TAILQ_NEXT(held, in_queue);

		TAILQ_REMOVE(&deferred->queue, held, in_queue);
		deferred->queued -= footprint_of(held);
		if (held->thread) {
			held->is_set_aside = true;
			deferred->set_aside += footprint_of(held);
		} else {
			struct record record = decode(held);

			r = deferred->give(deferred->context, &record);
			held_free(held);
		}
		held = next;
	}
	return r;
}

/* Puts a copy into the queue, before another record or with NULL at the end. */
static struct held_record *hold(struct data_deferred *deferred, const struct record *record,
                                struct held_record *before)
{
	struct held_record *held = malloc(sizeof(*held));
	uint8_t *bytes = held ? malloc(record->size) : NULL;

	if (!bytes) {
		free(held);
		return NULL;
	}
	*held = (struct held_record){ .event = record->event,
		                      .bytes = memcpy(bytes, record->bytes, record->size),
		                      .size = record->size };
	deferred->queued += footprint_of(held);
	if (before)
		TAILQ_INSERT_BEFORE(before, held, in_queue);
	else
		TAILQ_INSERT_TAIL(&deferred->queue, held, in_queue);
	return held;
}

static int take_sample(struct data_deferred *deferred, const struct record *record)
{
	struct deferred_thread *thread = thread_of(deferred, record);
	struct held_record *held = thread ? hold(deferred, record, NULL) : NULL;

	if (!held)
		return -ENOMEM;
	if (thread->chain.frames && thread->chain.cookie == cookie_of(record))
		return complete(deferred, held, &thread->chain);
	held->thread = thread;
	STAILQ_INSERT_TAIL(&thread->waiting, held, in_thread);
	return 0;
}

static int take_chain(struct data_deferred *deferred, const struct record *record)
{
	struct deferred_thread *thread = thread_of(deferred, record);
	const size_t size = record->deferred.n_frames * sizeof(uint64_t);

	if (!thread || end_wait(deferred, thread, &record->deferred) < 0)
		return -ENOMEM;
	forget_chain(deferred, thread);
	if (deferred->set_aside > FOOTPRINT_MAX)
		return 0;

	void *frames = malloc(size + 1);

	if (!frames)
		return -ENOMEM;
	thread->chain = record->deferred;
	thread->chain.frames = memcpy(frames, record->deferred.frames, size);
	deferred->set_aside += size;
	return 0;
}

static bool loads_code(const struct record *record)
{
	if (record->type == PERF_RECORD_COMM)
		return record->misc & PERF_RECORD_MISC_COMM_EXEC;
	return (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) &&
	       record->mmap.executable;
}

static int take_other(struct data_deferred *deferred, const struct record *record)
{
	struct deferred_thread *thread = id_map_get(&deferred->threads, record->tid);
	struct held_record *first = thread ? STAILQ_FIRST(&thread->waiting) : NULL;

	if (thread && record->type == PERF_RECORD_EXIT) {
		forget_chain(deferred, thread);
		if (end_wait(deferred, thread, NULL) < 0)
			return -ENOMEM;
	}
	/* A sample inside execve gets the new program's chain, so that is loaded ahead of it. */
	if (!first || first->is_set_aside || !loads_code(record))
		first = NULL;
	return hold(deferred, record, first) ? 0 : -ENOMEM;
}

int data_deferred_add(struct data_deferred *deferred, struct record *record)
{
	int r = 0;

	if (record->type == RECORD_CALLCHAIN_DEFERRED)
		r = take_chain(deferred, record);
	else if (is_deferred(record))
		r = take_sample(deferred, record);
	else if (id_map_count(&deferred->threads) > 0)
		r = take_other(deferred, record);
	else
		return deferred->give(deferred->context, record);
	return r < 0 ? r : drain(deferred);
}

int data_deferred_finish(struct data_deferred *deferred)
{
	for (size_t i = 0; i < id_map_count(&deferred->threads); i++) {
		struct deferred_thread *thread = id_map_at(&deferred->threads, i);

		if (end_wait(deferred, thread, NULL) < 0)
			return -ENOMEM;
	}
	return drain(deferred);
}
