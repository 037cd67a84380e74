#include "lib/perfdata/file-replay.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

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

void file_replay_deinit(struct file_replay *replay)
{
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

static int deliver_queued(void *context, const struct ordered_event *queued)
{
	struct file_replay *replay = context;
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
	return deferred_callchains_add(&replay->deferred, &record);
}

static int flush_queue(struct file_replay *replay, uint64_t until_ns, size_t max_count)
{
	return ordered_events_flush(&replay->queue, until_ns, max_count, deliver_queued, replay);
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

/*
 * Whether the record goes through the queue that orders records by time. If only samples have
 * times, the order in the file is all that relates them to the other records, and must be kept.
 */
static bool is_sortable(const struct evsel *evsel, uint64_t time_ns)
{
	return time_ns != 0 && time_ns != UINT64_MAX && evsel->attr.sample_id_all;
}

static int enqueue(struct file_replay *replay, const struct ordered_event *queued)
{
	if (ordered_events_add(&replay->queue, queued) < 0)
		return -ENOMEM;
	if (replay->queue.memory_used <= QUEUE_MEMORY_MAX)
		return 0;
	replay->overflowed = true;
	return flush_queue(replay, UINT64_MAX, replay->queue.count / 2);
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

	const int r = enqueue(replay, &(struct ordered_event){ .time_ns = time_ns,
	                                                       .offset = origin->offset,
	                                                       .evsel = (uint32_t)evsel->index,
	                                                       .size = header->size });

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
		                        .is_copy = copy };

	/* A sample that can be read again is decoded only once, when it leaves the queue. */
	if (!copy && header->type == PERF_RECORD_SAMPLE)
		queued.time_ns = record_peek_time(&evsel->attr, bytes, header->size);
	if (is_sortable(evsel, queued.time_ns)) {
		origin->max_time_ns = MAX(origin->max_time_ns, queued.time_ns);
		return enqueue(replay, &queued);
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
	return enqueue(replay, &queued);
}

int file_replay_end_round(struct file_replay *replay, uint64_t max_time_ns)
{
	const uint64_t next_flush_ns = replay->next_flush_ns;

	replay->next_flush_ns = max_time_ns;
	return flush_queue(replay, next_flush_ns, SIZE_MAX);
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
