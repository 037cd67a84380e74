#include "lib/perfdata/file-replay.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/sample/sample-layout.h"

#include <sys/param.h>

enum {
	QUEUE_MEMORY_MAX = 256 * 1024 * 1024,
	/* PERF_RECORD_MISC_LOST_SAMPLES_BPF: the user's --filter dropped them. */
	MISC_FILTERED = 1 << 15,
	COUNTERS_MAX = RECORD_SIZE_MAX / sizeof(uint64_t)
};

struct last_read {
	struct hash_key key;
	uint64_t value;
};

struct event_decoder {
	struct sample_layout layout;
	/* The event's latest sample of layout.size bytes. Its size is 0 until there is one. */
	struct record last;
};

void file_replay_deinit(struct file_replay *replay)
{
	free(replay->decoders);
	string_pool_deinit(&replay->strings);
	id_map_deinit(&replay->cgroup_paths);
	deferred_callchains_deinit(&replay->deferred);
	ordered_events_deinit(&replay->queue);
	hashmap_deinit(&replay->last_reads);
	free(replay->counters);
}

static int add_counters(struct file_replay *replay, struct record *record)
{
	struct record_sample *sample = &record->sample;

	if (!replay->counters)
		replay->counters = calloc(COUNTERS_MAX, sizeof(*replay->counters));
	if (!replay->counters)
		return -ENOMEM;
	sample->counters = replay->counters;
	for (size_t i = 0; i < sample->n_reads; i++) {
		uint64_t id = 0;
		const uint64_t value = record_read(record, i, &id);
		const struct evsel *evsel = id_map_get(&replay->header->evsels_by_id, id);

		if (!evsel)
			continue;

		/* An inherited event has a separate counter for each thread. */
		struct last_read *last = hashmap_ensure(&replay->last_reads, id,
		                                        evsel->attr.inherit ? record->tid : 0);

		if (!last)
			return -ENOMEM;
		replay->counters[sample->n_counters++] = (struct record_counter){
			evsel, value, value >= last->value ? value - last->value : value
		};
		last->value = value;
	}
	return 0;
}

static int remember_cgroup(struct file_replay *replay, const struct record *record)
{
	const char *path = record->new_cgroup.path;

	path = string_pool_intern(&replay->strings, path, strlen(path));
	return path ? id_map_put(&replay->cgroup_paths, record->new_cgroup.id, (void *)path)
	            : -ENOMEM;
}

static int deliver_to_consumer(void *context, struct record *record)
{
	struct file_replay *replay = context;

	if (replay->first_ns == 0 && record_is_known(record))
		replay->first_ns = record->time_ns;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (record->fields & PERF_SAMPLE_CGROUP)
			record->cgroup =
				id_map_get(&replay->cgroup_paths, record->sample.cgroup_id);
		if (record->sample.n_reads > 0 && add_counters(replay, record) < 0)
			return -ENOMEM;
		break;
	case PERF_RECORD_CGROUP:
		if (remember_cgroup(replay, record) < 0)
			return -ENOMEM;
		break;
	case PERF_RECORD_LOST:
		replay->lost_in_rings += record->lost;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		if (record->misc & MISC_FILTERED)
			return 0;
		/* perf synthesized this total, which includes the LOST records' counts. */
		if (record->time_ns == 0 && record->misc == 0 &&
		    (record->event->attr.read_format & RECORD_FORMAT_LOST)) {
			replay->lost_total += record->lost;
			return 0;
		}
		break;
	default:
		break;
	}
	return replay->consumer(replay->context, record, replay->error);
}

void file_replay_init(struct file_replay *replay, struct perf_header *header,
                      struct input_file *input, record_consumer consumer, void *context,
                      struct pmud_error *error)
{
	*replay = (struct file_replay){ .header = header,
		                        .input = input,
		                        .consumer = consumer,
		                        .context = context,
		                        .error = error,
		                        .last_reads = HASHMAP_OF(struct last_read) };
	deferred_callchains_init(&replay->deferred, deliver_to_consumer, replay);
}

int file_replay_skip(struct file_replay *replay, const struct record_origin *origin,
                     const char *reason)
{
	if (replay->n_skipped++ == 0 || origin->offset < replay->skip_origin.offset) {
		replay->skip_origin = *origin;
		error_format(&replay->skip_reason, "%s", reason);
	}
	return 0;
}

/* In pipe mode, events are added during the replay. */
static int add_decoders(struct file_replay *replay)
{
	const struct record_source *source = &replay->header->source;

	if (replay->n_decoders == source->n_events)
		return 0;
	memset(replay->ids, 0, sizeof(replay->ids));
	for (size_t i = replay->n_decoders; i < source->n_events; i++) {
		if (!ARRAY_APPEND(replay->decoders, replay->n_decoders))
			return -ENOMEM;
		replay->decoders[i].layout = sample_layout_of(&source->events[i]->attr);
	}
	return 0;
}

__attribute__((noinline)) static int decode_and_deliver(struct file_replay *replay,
                                                        const struct ordered_event *queued)
{
	struct event_decoder *decoder = &replay->decoders[queued->evsel];
	const uint8_t *bytes = queued->is_copy ? queued->bytes : NULL;
	ssize_t n = queued->size;
	const struct record_origin origin = { .offset = queued->offset };
	struct pmud_error reason;
	struct record record;

	if (!bytes && queued->size >= INPUT_FILE_LARGE_SIZE)
		n = input_file_read_exactly(replay->input, queued->offset, queued->size, &bytes);
	else if (!bytes)
		n = input_file_read(replay->input, queued->offset, queued->size, &bytes);
	if (n != queued->size)
		return file_replay_skip(replay, &origin, "a record could not be read again");
	if (record_decode(replay->header->source.events[queued->evsel], bytes, queued->size,
	                  &record, &reason) < 0)
		return file_replay_skip(replay, &origin, reason.message);
	if (record.type == PERF_RECORD_SAMPLE && record.size == decoder->layout.size)
		decoder->last = record;
	return deferred_callchains_add(&replay->deferred, &record);
}

/* NULL if the record would have to be read from the file. */
static const uint8_t *bytes_at_hand(struct file_replay *replay, const struct ordered_event *queued)
{
	const uint8_t *bytes = NULL;

	if (queued->is_copy)
		return queued->bytes;
	if (input_file_cached(replay->input, queued->offset, &bytes) < queued->size)
		return NULL;
	return bytes;
}

/* Takes the short way for a sample that is at hand, and is laid out like its event's last. */
static int deliver_queued(struct file_replay *replay, const struct ordered_event *queued)
{
	struct event_decoder *decoder = &replay->decoders[queued->evsel];
	const uint8_t *bytes = bytes_at_hand(replay, queued);

	if (!bytes || !queued->is_sample || queued->size != decoder->last.size ||
	    !deferred_callchains_is_idle(&replay->deferred))
		return decode_and_deliver(replay, queued);
	sample_layout_decode(bytes, &decoder->last);
	/* Such a sample is not the first and reads no counters, so it can lack only its cgroup. */
	if (decoder->last.fields & PERF_SAMPLE_CGROUP)
		return deliver_to_consumer(replay, &decoder->last);
	return replay->consumer(replay->context, &decoder->last, replay->error);
}

/* Delivers the oldest records, up to a time and a count. */
static int flush_queue(struct file_replay *replay, uint64_t until_ns, size_t max_count)
{
	int r = 0;

	if (ordered_events_sort(&replay->queue) < 0 || add_decoders(replay) < 0)
		return -ENOMEM;

	const size_t n_due = ordered_events_count_until(&replay->queue, until_ns);
	const size_t count = MIN(n_due, max_count);

	for (size_t i = 0; r >= 0 && i < count; i++)
		r = deliver_queued(replay, &replay->queue.records[i]);
	ordered_events_remove(&replay->queue, count);
	return r;
}

/* A record that the recorder synthesized has the ID 0, and the layout of the first event. */
static const struct evsel *evsel_of(struct file_replay *replay, const uint8_t *bytes,
                                    const struct perf_event_header *record)
{
	const struct perf_header *header = replay->header;
	const struct record_source *source = &header->source;
	uint64_t id = 0;

	if (source->n_events == 0)
		return NULL;
	if (source->n_events > 1 &&
	    !record_peek_id(&source->events[0]->attr, bytes, record->size, &id) &&
	    record->type == PERF_RECORD_SAMPLE)
		replay->lacks_ids = true;
	if (id == 0)
		return source->events[0];

	const struct evsel *evsel =
		id_map_get(&header->evsels_by_id, header->swap ? bswap_64(id) : id);

	return evsel || record->type == PERF_RECORD_SAMPLE ? evsel : source->events[0];
}

static bool is_time(uint64_t time_ns)
{
	return time_ns != 0 && time_ns != UINT64_MAX;
}

/*
 * Whether the record goes through the queue that orders records by time. If only samples have
 * times, the order in the file is all that relates them to the other records, and must be kept.
 */
static bool is_sortable(const struct evsel *evsel, uint64_t time_ns)
{
	return is_time(time_ns) && evsel->attr.sample_id_all;
}

/* It takes over the record's copy, even if it fails. */
static int enqueue(struct file_replay *replay, struct ordered_event queued)
{
	if (ordered_events_add(&replay->queue, queued) < 0) {
		free(queued.is_copy ? queued.bytes : NULL);
		return -ENOMEM;
	}
	if (ordered_events_memory(&replay->queue) <= QUEUE_MEMORY_MAX)
		return 0;
	replay->overflowed = true;
	return flush_queue(replay, UINT64_MAX, replay->queue.count / 2);
}

/* Fills the slot for an ID. False if samples with that ID must go through file_replay_add(). */
static bool look_up_id(const struct file_replay *replay, uint64_t id, struct cached_id *ret)
{
	const struct evsel *evsel = replay->header->source.events[0];

	if (replay->n_decoders > 1)
		evsel = id != 0 ? id_map_get(&replay->header->evsels_by_id, id) : NULL;
	if (!evsel || !evsel->attr.sample_id_all)
		return false;
	*ret = (struct cached_id){ id, (uint32_t)evsel->index,
		                   replay->decoders[evsel->index].layout.time_offset };
	return ret->time_offset != 0;
}

/* The queue has room for all the samples. Returns how many bytes it has taken. */
static size_t scan_samples(struct file_replay *replay, const uint8_t *bytes, size_t size,
                           struct record_origin *origin)
{
	const size_t id_offset = replay->n_decoders > 1 ? replay->decoders[0].layout.id_offset : 0;
	struct ordered_event *next = replay->queue.records + replay->queue.count;
	const uint64_t start = origin->offset;
	uint64_t max_time_ns = origin->max_time_ns;
	size_t at = 0;

	while (size - at >= sizeof(struct perf_event_header)) {
		const uint8_t *sample = bytes + at;
		struct perf_event_header header;

		memcpy(&header, sample, sizeof(header));
		if (header.type != PERF_RECORD_SAMPLE || header.size > size - at ||
		    header.size >= INPUT_FILE_LARGE_SIZE ||
		    header.size < id_offset + sizeof(uint64_t))
			break;

		const uint64_t id = id_offset != 0 ? *(const record_word *)(sample + id_offset) : 0;
		struct cached_id *known = &replay->ids[id % FILE_REPLAY_CACHED_IDS];

		if ((known->id != id || known->time_offset == 0) && !look_up_id(replay, id, known))
			break;
		if (header.size < known->time_offset + sizeof(uint64_t))
			break;

		const uint64_t time_ns = *(const record_word *)(sample + known->time_offset);

		if (!is_time(time_ns))
			break;
		*next++ = (struct ordered_event){ .time_ns = time_ns,
			                          .offset = start + at,
			                          .evsel = known->evsel,
			                          .size = header.size,
			                          .is_sample = true };
		max_time_ns = MAX(max_time_ns, time_ns);
		at += header.size;
	}
	replay->queue.count = (size_t)(next - replay->queue.records);
	origin->max_time_ns = max_time_ns;
	return at;
}

int file_replay_add_samples(struct file_replay *replay, const uint8_t *bytes, size_t size,
                            struct record_origin *origin)
{
	/* Each has at least a header and a time. */
	const size_t count_max = size / (2 * sizeof(uint64_t));

	if (add_decoders(replay) < 0)
		return -ENOMEM;
	/* Only enqueue() makes room in a full queue, as that invalidates the bytes. */
	if (count_max == 0 || replay->n_decoders == 0 ||
	    ordered_events_memory(&replay->queue) + count_max * sizeof(struct ordered_event) >
	            QUEUE_MEMORY_MAX)
		return 0;
	if (ordered_events_reserve(&replay->queue, count_max) < 0)
		return -ENOMEM;
	origin->offset += scan_samples(replay, bytes, size, origin);
	return 0;
}

int file_replay_add_head(struct file_replay *replay, const uint8_t *head,
                         const struct perf_event_header *header, struct record_origin *origin)
{
	const struct evsel *evsel = evsel_of(replay, head, header);
	const uint64_t time_ns =
		evsel ? record_peek_time(&evsel->attr, head, FILE_REPLAY_HEAD_SIZE) : 0;

	if (!evsel || !is_sortable(evsel, time_ns))
		return 0;
	origin->max_time_ns = MAX(origin->max_time_ns, time_ns);

	const int r = enqueue(replay, (struct ordered_event){ .time_ns = time_ns,
	                                                      .offset = origin->offset,
	                                                      .evsel = (uint32_t)evsel->index,
	                                                      .size = header->size,
	                                                      .is_sample = true });

	return r < 0 ? r : 1;
}

int file_replay_add(struct file_replay *replay, const uint8_t *bytes,
                    const struct perf_event_header *header, struct record_origin *origin,
                    bool can_reread)
{
	const bool swap = replay->header->swap;
	_cleanup_free_ uint8_t *copy = NULL;
	struct pmud_error reason;
	struct record record;

	if (swap || !can_reread) {
		copy = malloc(header->size);
		if (!copy)
			return -ENOMEM;
		memcpy(copy, bytes, header->size);
		bytes = memcpy(copy, header, sizeof(*header));
	}

	const struct evsel *evsel = evsel_of(replay, bytes, header);

	if (!evsel)
		return file_replay_skip(replay, origin, "a record belongs to no event of the file");

	struct ordered_event queued = { .offset = origin->offset,
		                        .evsel = (uint32_t)evsel->index,
		                        .size = header->size,
		                        .is_sample = header->type == PERF_RECORD_SAMPLE,
		                        .is_copy = copy };

	/* A sample that can be read again is decoded only once, when it leaves the queue. */
	if (!copy && header->type == PERF_RECORD_SAMPLE)
		queued.time_ns = record_peek_time(&evsel->attr, bytes, header->size);
	if (is_sortable(evsel, queued.time_ns)) {
		origin->max_time_ns = MAX(origin->max_time_ns, queued.time_ns);
		return enqueue(replay, queued);
	}

	if ((swap ? record_decode_foreign(evsel, copy, header->size, &record, &reason)
	          : record_decode(evsel, bytes, header->size, &record, &reason)) < 0)
		return file_replay_skip(replay, origin, reason.message);
	if (!is_sortable(evsel, record.time_ns))
		return deferred_callchains_add(&replay->deferred, &record);
	/* An unknown type of record may have garbage for a time, which must not count. */
	if (record_is_known(&record))
		origin->max_time_ns = MAX(origin->max_time_ns, record.time_ns);
	queued.time_ns = record.time_ns;
	if (copy)
		queued.bytes = TAKE(copy);
	return enqueue(replay, queued);
}

int file_replay_end_round(struct file_replay *replay, uint64_t max_time_ns)
{
	const uint64_t next_flush_ns = replay->next_flush_ns;

	replay->next_flush_ns = max_time_ns;
	/* A flush moves the records that stay, so it waits while those are nearly all there is. */
	if (replay->queue.count < replay->n_in_future + replay->n_in_future / 8)
		return 0;

	const int r = flush_queue(replay, next_flush_ns, SIZE_MAX);

	replay->n_in_future =
		replay->queue.count - ordered_events_count_until(&replay->queue, max_time_ns);
	return r;
}

int file_replay_finish(struct file_replay *replay)
{
	int r = flush_queue(replay, UINT64_MAX, SIZE_MAX);

	if (r >= 0)
		r = deferred_callchains_finish(&replay->deferred);
	replay->header->source.lost =
		replay->lost_total - MIN(replay->lost_total, replay->lost_in_rings);
	return r;
}
