#include "daemon/sample/query/replay.h"

#include "daemon/sample/query/redact.h"
#include "daemon/sample/query/synthesize.h"
#include "daemon/sample/query/worker-fetch.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/prioq.h"

#include <sys/param.h>

struct replayed_event {
	struct evsel event;
	uint64_t id;
};

/* A position in a stream. */
struct stream_cursor {
	const struct store_stream *stream;
	const struct evsel *event;
	const struct store_chunk *chunk;
	size_t offset;
	/* The part of that sample's period that the query selects. */
	uint64_t period;
};

/* What has been emitted for a PID: its current process, and how many of that process's mappings. */
struct announced_pid {
	struct hash_key key;
	struct process *process;
	size_t n_vmas;
	/* The TIDs whose names have been emitted. */
	struct id_map threads;
};

/* One pass over the samples, for one consumer. */
struct stream_replay {
	struct replay *replay;
	record_consumer consumer;
	void *context;
	struct pmud_error *error;
	/* Of struct announced_pid. */
	struct hashmap pids;
	/* The names of each cgroup whose path has been emitted, by its ID. */
	struct id_map cgroups;
	/* The time of the last sample. */
	uint64_t time_ns;
	struct synthesized_record out;
};

static void pass_deinit(struct stream_replay *pass)
{
	for (size_t i = 0; i < pass->pids.count; i++)
		id_map_deinit(&((struct announced_pid *)hashmap_at(&pass->pids, i))->threads);
	hashmap_deinit(&pass->pids);
	id_map_deinit(&pass->cgroups);
}

static int emit(struct stream_replay *pass, const struct store_cgroup *cgroup)
{
	struct record record;
	const int r = record_decode(pass->out.event, pass->out.bytes, pass->out.size, &record,
	                            pass->error);

	if (cgroup) {
		record.cgroup = cgroup->path;
		record.names = id_map_get(&pass->cgroups, cgroup->account.id);
	}
	return r < 0 ? r : pass->consumer(pass->context, &record, pass->error);
}

static int open_file(struct record_source *source, const struct dso *file)
{
	return replay_files_open(&((struct replay *)source)->files, file);
}

static int announce_process(struct stream_replay *pass, struct announced_pid *announced,
                            struct process *process)
{
	const bool is_reused = announced->process;
	int r = 0;

	id_map_deinit(&announced->threads);
	*announced = (struct announced_pid){ .key = announced->key, .process = process };
	if (replay_files_add_perf_map(&pass->replay->files, process) < 0)
		return error_oom(pass->error);

	/* perf keeps a PID's mappings through an exec, but not through a fork. */
	if (is_reused) {
		synthesize_fork(&pass->out);
		r = emit(pass, NULL);
	}
	if (r < 0 || process->name[0] == '\0')
		return r;
	synthesize_comm(&pass->out, process->name, true);
	return emit(pass, NULL);
}

static int announce_thread(struct stream_replay *pass, struct announced_pid *announced,
                           uint32_t tid)
{
	struct process *process = announced->process;
	const char *name = process_thread_name(process, tid);
	char found[PROCESS_NAME_SIZE];

	if (tid == process->pid || id_map_get(&announced->threads, tid))
		return 0;
	if (id_map_put(&announced->threads, tid, announced) < 0)
		return error_oom(pass->error);

	/*
	 * A thread may be older than the records. Its name is then read from /proc and stored, so
	 * that every pass emits the same name.
	 */
	if (!name && process->current && processes_read_name(process->pid, tid, found)) {
		process_name_thread(process, tid, found);
		name = found;
	}
	if (!name)
		name = process->name;
	pass->out.tid = tid;
	synthesize_comm(&pass->out, name, false);
	return *name != '\0' ? emit(pass, NULL) : 0;
}

static int announce_cgroup(struct stream_replay *pass, const struct store_cgroup *cgroup)
{
	static const struct container_names none = {};

	if (id_map_get(&pass->cgroups, cgroup->account.id))
		return 0;

	const struct container_names *names =
		name_table_find(pass->replay->query->sampling->host.names, cgroup->path);

	if (id_map_put(&pass->cgroups, cgroup->account.id, (void *)(names ?: &none)) < 0)
		return error_oom(pass->error);
	synthesize_cgroup(&pass->out, cgroup->account.id, cgroup->path);
	return emit(pass, NULL);
}

static int announce_vma(struct stream_replay *pass, const struct vma *vma)
{
	uint64_t inode = vma->inode;

	if (vma_is_dso(vma) && replay_files_add(&pass->replay->files, vma, &inode) < 0)
		return error_oom(pass->error);
	synthesize_mmap(&pass->out, vma, inode);
	return emit(pass, NULL);
}

/* Emits the records that the consumer still lacks for resolving the sample. */
static int announce_for_sample(struct stream_replay *pass, const struct stored_sample *sample)
{
	struct process *process = sample->process;
	struct announced_pid *announced = hashmap_ensure(&pass->pids, process->pid, 0);
	uint32_t task[2];
	int r = 0;

	if (!announced)
		return error_oom(pass->error);

	pass->out.pid = pass->out.tid = process->pid;
	/*
	 * perf sorts records by time, so these must lie just before the sample even if it is older
	 * than the last one, as a stack that was held back can be.
	 */
	pass->out.time_ns = sample->time_ns == pass->time_ns ? pass->time_ns : sample->time_ns - 1;
	if (announced->process != process)
		r = announce_process(pass, announced, process);

	for (; r >= 0 && announced->n_vmas < process->n_vmas; announced->n_vmas++) {
		const struct vma *vma = process->vmas[announced->n_vmas];

		if (!vma->from_proc && vma->time_ns > sample->time_ns)
			break;
		if (pass->replay->source.hides_kernel && address_in_kernel(vma->start))
			continue;
		r = announce_vma(pass, vma);
	}

	/* PID and TID follow the header and the IP. */
	memcpy(task, sample->record + 2, sizeof(task));
	return r < 0 ? r : announce_thread(pass, announced, task[1]);
}

static bool may_have_samples(const struct store_chunk *chunk, const struct store_query *query)
{
	return chunk->last_ns >= query->from_ns && chunk->generation >= query->first_generation;
}

/* Sets the cursor's period, and returns whether the query selects any of the sample. */
static bool select_sample(struct stream_cursor *cursor, const struct store_query *query,
                          const struct stored_sample *sample)
{
	const struct event_desc *desc = cursor->stream->desc;
	struct record record;

	cursor->period = sample->period;
	if (sample->time_ns < query->from_ns)
		return false;
	if (!query->cuts_sleeps || desc->event_set.kind != SAMPLE_OFFCPU ||
	    record_decode(&desc->event, (void *)sample->record, sample->record->size, &record,
	                  NULL) < 0 ||
	    record.sample.weight == 0)
		return sample->time_ns < query->to_ns;

	const uint64_t length_ns = MIN(record.sample.weight * 1000, sample->time_ns);
	const uint64_t from_ns = MAX(sample->time_ns - length_ns, query->from_ns);
	const uint64_t to_ns = MIN(sample->time_ns, query->to_ns);

	if (to_ns <= from_ns)
		return false;
	if (to_ns - from_ns < length_ns)
		cursor->period = (uint64_t)((double)sample->period * (double)(to_ns - from_ns) /
		                            (double)length_ns);
	return true;
}

/* Advances to the next sample that the query selects. NULL at the end of the stream. */
static const struct stored_sample *cursor_peek(struct stream_cursor *cursor,
                                               const struct store_query *query)
{
	for (; cursor->chunk; cursor->chunk = cursor->chunk->next, cursor->offset = 0) {
		const struct stored_sample *sample = NULL;

		while (may_have_samples(cursor->chunk, query) &&
		       (sample = store_chunk_sample(cursor->chunk, cursor->offset))) {
			if (select_sample(cursor, query, sample))
				return sample;
			cursor->offset += stored_sample_size(sample);
		}
	}
	return NULL;
}

static struct evsel *find_event(const struct record_source *source, const struct event_desc *desc)
{
	const struct perf_event_attr *attr = &desc->event.attr;

	for (size_t i = 0; i < source->n_events; i++) {
		struct evsel *event = source->events[i];

		if (text_equal(event->name, desc->name) &&
		    event->attr.sample_type == (attr->sample_type | SYNTHESIZED_FIELDS) &&
		    event->attr.branch_sample_type == attr->branch_sample_type)
			return event;
	}
	return NULL;
}

static int merge_streams(struct stream_replay *pass, struct prioq *merge)
{
	for (struct stream_cursor *cursor = NULL; (cursor = prioq_peek(merge));) {
		const struct stored_sample *sample =
			store_chunk_sample(cursor->chunk, cursor->offset);

		pass->out.event = cursor->event;
		pass->replay->stream = cursor->stream;

		int r = announce_for_sample(pass, sample);

		if (r >= 0)
			r = announce_cgroup(pass, cursor->stream->cgroup);
		if (r < 0)
			return r;
		synthesize_sample(&pass->out, sample, cursor->period,
		                  &cursor->stream->desc->event.attr);
		if (pass->replay->source.hides_kernel)
			r = redact_sample(&pass->out, pass->error);
		if (r >= 0)
			r = emit(pass, cursor->stream->cgroup);
		if (r < 0)
			return r;
		pass->time_ns = sample->time_ns;

		cursor->offset += stored_sample_size(sample);
		sample = cursor_peek(cursor, pass->replay->query);
		if (sample)
			prioq_update(merge, 0, sample->time_ns);
		else
			prioq_remove(merge, 0);
	}
	return 0;
}

static int replay_records(struct record_source *source, record_consumer consumer, void *context,
                          struct pmud_error *error)
{
	struct replay *replay = (struct replay *)source;
	const struct store_query *query = replay->query;
	_cleanup_free_ struct stream_cursor *cursors =
		calloc(query->n_streams + 1, sizeof(*cursors));
	_cleanup_(pass_deinit) struct stream_replay pass = {
		.replay = replay,
		.consumer = consumer,
		.context = context,
		.error = error,
		.pids = HASHMAP_OF(struct announced_pid),
	};
	_cleanup_(prioq_deinit) struct prioq merge = {};

	if (!cursors)
		return error_oom(error);

	for (size_t i = 0; i < query->n_streams; i++) {
		const struct store_stream *stream = query->streams[i];

		cursors[i] = (struct stream_cursor){ stream, find_event(source, stream->desc),
			                             stream->oldest, 0, 0 };

		const struct stored_sample *sample = cursor_peek(&cursors[i], query);

		if (sample && prioq_put(&merge, sample->time_ns, &cursors[i], NULL) < 0)
			return error_oom(error);
	}
	return merge_streams(&pass, &merge);
}

static int add_event(struct record_source *source, const struct event_desc *desc)
{
	if (find_event(source, desc))
		return 0;

	_cleanup_free_ struct replayed_event *made = malloc(sizeof(*made));
	struct evsel **slot = made ? ARRAY_APPEND(source->events, source->n_events) : NULL;

	if (!slot)
		return -ENOMEM;
	*made = (struct replayed_event){ desc->event, source->n_events };

	struct evsel *event = &made->event;

	*slot = event;
	event->index = source->n_events - 1;
	event->ids = &TAKE(made)->id;
	event->n_ids = 1;
	event->fallback =
		desc->event_set.note.message[0] != '\0' ? desc->event_set.note.message : NULL;
	event->attr.size = sizeof(event->attr);
	event->attr.sample_type |= SYNTHESIZED_FIELDS;
	event->attr.use_clockid = true;
	event->attr.clockid = CLOCK_MONOTONIC;
	event->attr.mmap = event->attr.mmap2 = event->attr.comm = event->attr.comm_exec = true;
	return 0;
}

/* The running samplers' events come first, in their own order, even if they have no sample. */
static int add_events(struct record_source *source, const struct store_query *query)
{
	int r = 0;

	FOR_EACH_SAMPLER(sampler, query->sampling->samplers) {
		const struct event_set *chosen = query->event_sets[sampler->event_set.kind];

		if (!chosen || chosen->identity != sampler->event_set.identity)
			continue;
		for (size_t i = 0; r >= 0 && i < SELECTED_EVENTS_MAX; i++)
			if (sampler->descs[i])
				r = add_event(source, sampler->descs[i]);
	}
	for (size_t i = 0; r >= 0 && i < query->n_streams; i++)
		r = add_event(source, query->streams[i]->desc);
	return r;
}

/* Fetches what the processes of the query's samples lack. */
static int fetch_for_processes(const struct store_query *query)
{
	_cleanup_(id_map_deinit) struct id_map processes = {};
	const struct process *last = NULL;

	for (size_t i = 0; i < query->n_streams; i++) {
		struct stream_cursor cursor = { .stream = query->streams[i],
			                        .chunk = query->streams[i]->oldest };

		for (const struct stored_sample *sample = NULL;
		     (sample = cursor_peek(&cursor, query));
		     cursor.offset += stored_sample_size(sample)) {
			if (sample->process != last &&
			    id_map_put(&processes, (uintptr_t)sample->process, sample->process) < 0)
				return -ENOMEM;
			last = sample->process;
		}
	}
	return worker_fetch_run(&query->sampling->fetcher, &processes,
	                        query->event_sets[SAMPLE_MEMORY] != NULL, query->wait_ns);
}

int replay_init(struct replay *replay, const struct store_query *query, struct pmud_error *error)
{
	struct record_source *source = &replay->source;

	*replay = (struct replay){ .query = query };
	uname(&replay->host);
	*source = (struct record_source){
		.replay = replay_records,
		.repeatable = true,
		.open_file = open_file,
		.paths_are_foreign = true,
		.is_live = true,
		.name = query->name,
		.cpu = query->sampling->host.encoder->cpu.full_name,
		.architecture = replay->host.machine,
		.kernel_release = replay->host.release,
		.hostname = replay->host.nodename,
		.hides_kernel = query->for_tenant,
		.lost = query->for_tenant ? 0 : query->missing.lost,
		.hides_lost = query->for_tenant && query->missing.lost > 0,
	};

	int r = fetch_for_processes(query);

	if (r >= 0)
		r = add_events(source, query);
	for (size_t i = 0; r >= 0 && i < query->notes.count; i++)
		r = text_list_add(&source->notes, "%s", query->notes.items[i]);
	return r < 0 ? error_oom(error) : 0;
}

void replay_deinit(struct replay *replay)
{
	for (size_t i = 0; i < replay->source.n_events; i++)
		free(replay->source.events[i]);
	free(replay->source.events);
	text_list_deinit(&replay->source.notes);
	replay_files_deinit(&replay->files);
	*replay = (struct replay){};
}
