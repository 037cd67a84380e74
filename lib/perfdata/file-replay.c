#include "lib/perfdata/file-replay.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <sys/param.h>

enum {
	QUEUE_FOOTPRINT_MAX = 256 * 1024 * 1024,
	/* PERF_RECORD_MISC_LOST_SAMPLES_BPF: the user's --filter dropped them. */
	MISC_FILTERED = 1 << 15,
	COUNTERS_MAX = RECORD_SIZE_MAX / sizeof(uint64_t)
};

struct last_value {
	struct hash_key key;
	uint64_t value;
};

void data_replay_deinit(struct data_replay *replay)
{
	for (size_t i = 0; i < id_map_count(&replay->cgroup_paths); i++)
		free(id_map_at(&replay->cgroup_paths, i));
	id_map_deinit(&replay->cgroup_paths);
	data_deferred_deinit(&replay->deferred);
	data_queue_deinit(&replay->queue);
	hashmap_deinit(&replay->last_values);
	free(replay->counters);
}

static int add_counters(struct data_replay *replay, struct record *record)
{
	struct record_sample *sample = &record->sample;

	if (!replay->counters) {
		replay->last_values = (struct hashmap)HASHMAP_OF(struct last_value);
		replay->counters = calloc(COUNTERS_MAX, sizeof(*replay->counters));
	}
	if (!replay->counters)
		return -ENOMEM;
	sample->counters = replay->counters;
	for (size_t i = 0; i < sample->n_reads; i++) {
		uint64_t id = 0;
		const uint64_t value = record_read(record, i, &id);
		const struct evsel *event = id_map_get(&replay->header->events_by_id, id);

		if (!event)
			continue;

		/* An inherited event is read for each thread on its own. */
		struct last_value *last = hashmap_ensure(&replay->last_values, id,
		                                         event->attr.inherit ? record->tid : 0);

		if (!last)
			return -ENOMEM;
		replay->counters[sample->n_counters++] = (struct record_counter){
			event, value, value >= last->value ? value - last->value : value
		};
		last->value = value;
	}
	return 0;
}

static int remember_cgroup(struct data_replay *replay, const struct record *record)
{
	char *before = id_map_get(&replay->cgroup_paths, record->new_cgroup.id);
	char *path = strdup(record->new_cgroup.path);

	if (!path || id_map_put(&replay->cgroup_paths, record->new_cgroup.id, path) < 0) {
		free(path);
		return -ENOMEM;
	}
	free(before);
	return 0;
}

static int give_to_consumer(void *context, struct record *record)
{
	struct data_replay *replay = context;

	if (replay->first_ns == 0 && record_is_known(record))
		replay->first_ns = record->time_ns;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (record->fields & PERF_SAMPLE_CGROUP)
			record->cgroup =
				id_map_get(&replay->cgroup_paths, record->sample.cgroup_id);
		if (record->sample.n_reads > 0 && add_counters(replay, record) < 0)
			return error_oom(replay->error);
		break;
	case PERF_RECORD_CGROUP:
		if (remember_cgroup(replay, record) < 0)
			return error_oom(replay->error);
		break;
	case PERF_RECORD_LOST:
		replay->lost_in_rings += record->lost;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		if (record->misc & MISC_FILTERED)
			return 0;
		/* perf's own, which counts again what the rings have told. */
		if (record->time_ns == 0 && record->misc == 0 &&
		    (record->event->attr.read_format & RECORD_FORMAT_LOST)) {
			replay->lost_in_all += record->lost;
			return 0;
		}
		break;
	default:
		break;
	}
	return replay->consumer(replay->context, record, replay->error);
}

void data_replay_init(struct data_replay *replay, struct data_header *header,
                      struct data_input *input, record_consumer consumer, void *context,
                      struct pmud_error *error)
{
	*replay = (struct data_replay){ .header = header,
		                        .input = input,
		                        .consumer = consumer,
		                        .context = context,
		                        .error = error };
	data_deferred_init(&replay->deferred, give_to_consumer, replay);
}

static int give(struct data_replay *replay, struct record *record)
{
	const int r = data_deferred_add(&replay->deferred, record);

	return r == -ENOMEM ? error_oom(replay->error) : r;
}

int data_replay_skip(struct data_replay *replay, const struct data_origin *origin,
                     const char *reason)
{
	if (replay->n_flaws++ == 0 || origin->offset < replay->flaw_origin.offset) {
		replay->flaw_origin = *origin;
		error_format(&replay->flaw, "%s", reason);
	}
	return 0;
}

static int give_queued(void *context, const struct queued_record *queued)
{
	struct data_replay *replay = context;
	const uint8_t *bytes = queued->is_copy ? queued->bytes : NULL;
	const ssize_t n =
		bytes ? queued->size
		      : data_input_read(replay->input, queued->offset, queued->size, &bytes);
	const struct data_origin origin = { .offset = queued->offset };
	struct pmud_error flaw;
	struct record record;

	if (n != queued->size)
		return data_replay_skip(replay, &origin, "a record could not be read again");
	if (record_decode(replay->header->source.events[queued->event], bytes, queued->size,
	                  &record, &flaw) < 0)
		return data_replay_skip(replay, &origin, flaw.message);
	return give(replay, &record);
}

static int flush(struct data_replay *replay, uint64_t until_ns, size_t most)
{
	const int r = data_queue_flush(&replay->queue, until_ns, most, give_queued, replay);

	return r == -ENOMEM ? error_oom(replay->error) : r;
}

/* A record that the recorder made up has the id 0, and the layout of the first event. */
static const struct evsel *event_of(struct data_replay *replay, const uint8_t *bytes,
                                    const struct perf_event_header *record)
{
	const struct data_header *header = replay->header;
	const struct record_source *source = &header->source;
	uint64_t id = 0;

	if (source->n_events == 0)
		return NULL;
	if (source->n_events > 1 &&
	    !record_peek_id(&source->events[0]->attr, bytes, record->size, &id))
		replay->lacks_ids |= record->type == PERF_RECORD_SAMPLE;
	if (id == 0)
		return source->events[0];

	const struct evsel *event =
		id_map_get(&header->events_by_id, header->swap ? bswap_64(id) : id);

	return event || record->type == PERF_RECORD_SAMPLE ? event : source->events[0];
}

/* Where only samples have times, the file's order is all that relates them to the rest. */
static bool can_wait(const struct evsel *event, uint64_t time_ns)
{
	return time_ns != 0 && time_ns != UINT64_MAX && event->attr.sample_id_all;
}

static int enqueue(struct data_replay *replay, const struct queued_record *queued)
{
	if (data_queue_add(&replay->queue, queued) < 0)
		return error_oom(replay->error);
	if (replay->queue.footprint <= QUEUE_FOOTPRINT_MAX)
		return 0;
	replay->overflowed = true;
	return flush(replay, UINT64_MAX, replay->queue.count / 2);
}

int data_replay_add(struct data_replay *replay, const uint8_t *bytes,
                    const struct perf_event_header *header, struct data_origin *origin, bool stays)
{
	const bool swap = replay->header->swap;
	_cleanup_free_ uint8_t *copy = NULL;
	struct pmud_error flaw;
	struct record record;

	if (swap || !stays) {
		copy = malloc(header->size);
		if (!copy)
			return error_oom(replay->error);
		memcpy(copy, bytes, header->size);
		bytes = memcpy(copy, header, sizeof(*header));
	}

	const struct evsel *event = event_of(replay, bytes, header);

	if (!event)
		return data_replay_skip(replay, origin, "a record belongs to no event of the file");

	struct queued_record queued = { .offset = origin->offset,
		                        .event = (uint32_t)event->index,
		                        .size = header->size,
		                        .is_copy = copy };

	/* The common case is decoded only once, when its turn comes. */
	if (!copy && header->type == PERF_RECORD_SAMPLE)
		queued.time_ns = record_peek_time(&event->attr, bytes, header->size);
	if (can_wait(event, queued.time_ns)) {
		origin->newest_ns = MAX(origin->newest_ns, queued.time_ns);
		return enqueue(replay, &queued);
	}

	if ((swap ? record_decode_foreign(event, copy, header->size, &record, &flaw)
	          : record_decode(event, bytes, header->size, &record, &flaw)) < 0)
		return data_replay_skip(replay, origin, flaw.message);
	if (!can_wait(event, record.time_ns))
		return give(replay, &record);
	/* What looks like the time of an unknown record may be anything, and must settle nothing.
	 */
	if (record_is_known(&record))
		origin->newest_ns = MAX(origin->newest_ns, record.time_ns);
	queued.time_ns = record.time_ns;
	if (copy)
		queued.bytes = TAKE(copy);
	return enqueue(replay, &queued);
}

int data_replay_end_round(struct data_replay *replay, uint64_t newest_ns)
{
	const uint64_t settled_ns = replay->settled_ns;

	replay->settled_ns = newest_ns;
	return flush(replay, settled_ns, SIZE_MAX);
}

int data_replay_finish(struct data_replay *replay)
{
	int r = flush(replay, UINT64_MAX, SIZE_MAX);

	if (r >= 0)
		r = data_deferred_finish(&replay->deferred);
	replay->header->source.lost =
		replay->lost_in_all - MIN(replay->lost_in_all, replay->lost_in_rings);
	return r == -ENOMEM ? error_oom(replay->error) : r;
}
