#include "daemon/sample/query/replay.h"

#include "daemon/sample/query/redact.h"
#include "daemon/sample/query/synthesize.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/prioq.h"

struct replayed_event {
	struct evsel event;
	uint64_t id;
};

/* A place in a track. */
struct position {
	const struct track *track;
	const struct evsel *event;
	const struct chunk *chunk;
	size_t offset;
};

/* What the consumer has been told of a PID. */
struct acquaintance {
	struct process *process;
	size_t n_regions;
	/* The TIDs that it has a name for. */
	struct id_map threads;
};

struct run {
	struct replay *replay;
	record_consumer consumer;
	void *context;
	struct pmud_error *error;
	struct id_map acquaintances;
	/* The IDs of the cgroups that the consumer has a path for. */
	struct id_map cgroups;
	/* Of the last record. */
	uint64_t time_ns;
	struct forge forge;
};

static void run_free(struct run *run)
{
	for (size_t i = 0; i < id_map_count(&run->acquaintances); i++) {
		struct acquaintance *known = id_map_at(&run->acquaintances, i);

		id_map_deinit(&known->threads);
		free(known);
	}
	id_map_deinit(&run->acquaintances);
	id_map_deinit(&run->cgroups);
	free(run);
}

DEFINE_CLEANUP(struct run *, run_free)

static int emit(struct run *run, const char *cgroup)
{
	struct record record;
	const int r = record_decode(run->forge.event, run->forge.bytes, run->forge.size, &record,
	                            run->error);

	record.cgroup = cgroup;
	return r < 0 ? r : run->consumer(run->context, &record, run->error);
}

static int open_file(struct record_source *source, const struct dso *file)
{
	return replay_files_open(&((struct replay *)source)->files, file);
}

static int introduce(struct run *run, struct acquaintance *known, struct process *process)
{
	const bool is_reused = known->process;
	int r = 0;

	id_map_deinit(&known->threads);
	*known = (struct acquaintance){ .process = process };
	if (replay_files_add_perf_map(&run->replay->files, process) < 0)
		return error_oom(run->error);

	/* perf keeps a PID's mappings through an exec, but not through a birth. */
	if (is_reused) {
		forge_fork(&run->forge);
		r = emit(run, NULL);
	}
	if (r < 0 || process->name[0] == '\0')
		return r;
	forge_comm(&run->forge, process->name, true);
	return emit(run, NULL);
}

static int name_thread(struct run *run, struct acquaintance *known, uint32_t tid)
{
	struct process *process = known->process;
	const char *name = process_thread_name(process, tid);
	char found[PROCESS_NAME_SIZE];

	if (tid == process->pid || id_map_get(&known->threads, tid))
		return 0;
	if (id_map_put(&known->threads, tid, known) < 0)
		return error_oom(run->error);

	/* A thread that is older than pmud. The name is kept, so that each replay gives the same.
	 */
	if (!name && process->current && processes_read_name(process->pid, tid, found))
		process_name_thread(process, tid, name = found);
	if (!name)
		name = process->name;
	run->forge.tid = tid;
	forge_comm(&run->forge, name, false);
	return *name != '\0' ? emit(run, NULL) : 0;
}

static int name_cgroup(struct run *run, const struct shelf *shelf)
{
	if (id_map_get(&run->cgroups, shelf->cgroup_id))
		return 0;
	if (id_map_put(&run->cgroups, shelf->cgroup_id, run) < 0)
		return error_oom(run->error);
	forge_cgroup(&run->forge, shelf->cgroup_id, shelf->path);
	return emit(run, NULL);
}

static struct acquaintance *acquaintance_of(struct run *run, uint32_t pid)
{
	struct acquaintance *known = id_map_get(&run->acquaintances, pid);

	if (known)
		return known;
	known = calloc(1, sizeof(*known));
	if (known && id_map_put(&run->acquaintances, pid, known) < 0)
		free(TAKE(known));
	return known;
}

static int announce(struct run *run, const struct region *region)
{
	_cleanup_free_ struct region *copy = NULL;
	uint64_t inode = region->inode;

	if (region_is_binary(region) && replay_files_add(&run->replay->files, region, &inode) < 0)
		return error_oom(run->error);
	if (inode != region->inode) {
		const size_t size = sizeof(*region) + strlen(region->path) + 1;

		copy = malloc(size);
		if (!copy)
			return error_oom(run->error);
		region = memcpy(copy, region, size);
		copy->inode = inode;
	}
	forge_mmap(&run->forge, region, inode != 0 || !copy);
	return emit(run, NULL);
}

/* Tells what the consumer needs to know, and does not yet, to place the sample. */
static int prepare(struct run *run, const struct entry *entry)
{
	struct process *process = entry->process;
	struct acquaintance *known = acquaintance_of(run, process->pid);
	uint32_t task[2];
	int r = known ? 0 : error_oom(run->error);

	run->forge.pid = run->forge.tid = process->pid;
	run->forge.time_ns = MAX(run->time_ns, entry->time_ns - 1);
	if (r >= 0 && known->process != process)
		r = introduce(run, known, process);

	for (; r >= 0 && known->n_regions < process->n_regions; known->n_regions++) {
		const struct region *region = process->regions[known->n_regions];

		if (!region->from_proc && region->time_ns > entry->time_ns)
			break;
		if (run->replay->source.hides_kernel && address_is_kernels(region->start))
			continue;
		r = announce(run, region);
	}

	/* PID and TID follow the header and the IP. */
	memcpy(task, entry->record + 2, sizeof(task));
	return r < 0 ? r : name_thread(run, known, task[1]);
}

/* The entry at the position, or the first after it that is in the span. NULL at the track's end. */
static const struct entry *seek(struct position *position, uint64_t from_ns)
{
	for (; position->chunk; position->chunk = position->chunk->next, position->offset = 0) {
		const struct entry *entry = NULL;

		while (position->chunk->last_ns >= from_ns &&
		       (entry = chunk_entry(position->chunk, position->offset))) {
			if (entry->time_ns >= from_ns)
				return entry;
			position->offset += entry_size(entry);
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
		    event->attr.sample_type == (attr->sample_type | FORGE_FIELDS) &&
		    event->attr.branch_sample_type == attr->branch_sample_type)
			return event;
	}
	return NULL;
}

static int play(struct run *run, struct prioq *merge)
{
	const uint64_t from_ns = run->replay->store_query->from_ns;

	for (struct position *position = NULL; (position = prioq_peek(merge));) {
		const struct entry *entry = chunk_entry(position->chunk, position->offset);

		run->forge.event = position->event;

		int r = prepare(run, entry);

		if (r >= 0)
			r = name_cgroup(run, position->track->shelf);
		if (r < 0)
			return r;
		forge_sample(&run->forge, entry, &position->track->desc->event.attr);
		if (run->replay->source.hides_kernel)
			r = redact_sample(&run->forge, run->error);
		if (r >= 0)
			r = emit(run, position->track->shelf->path);
		if (r < 0)
			return r;
		run->time_ns = entry->time_ns;

		position->offset += entry_size(entry);
		entry = seek(position, from_ns);
		if (entry)
			prioq_update(merge, 0, entry->time_ns);
		else
			prioq_remove(merge, 0);
	}
	return 0;
}

static int replay_records(struct record_source *source, record_consumer consumer, void *context,
                          struct pmud_error *error)
{
	struct replay *replay = (struct replay *)source;
	const struct store_query *store_query = replay->store_query;
	_cleanup_free_ struct position *positions =
		calloc(store_query->n_tracks + 1, sizeof(*positions));
	_cleanup_(run_freep) struct run *run = calloc(1, sizeof(*run));
	_cleanup_(prioq_deinit) struct prioq merge = {};

	if (!positions || !run)
		return error_oom(error);
	run->replay = replay;
	run->consumer = consumer;
	run->context = context;
	run->error = error;

	for (size_t i = 0; i < store_query->n_tracks; i++) {
		const struct track *track = store_query->tracks[i];

		positions[i] = (struct position){ track, find_event(source, track->desc),
			                          track->oldest, 0 };

		const struct entry *entry = seek(&positions[i], store_query->from_ns);

		if (entry && prioq_put(&merge, entry->time_ns, &positions[i], NULL) < 0)
			return error_oom(error);
	}
	return play(run, &merge);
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

	struct evsel *event = *slot = &TAKE(made)->event;

	event->index = source->n_events - 1;
	event->ids = &((struct replayed_event *)event)->id;
	event->n_ids = 1;
	event->fallback =
		desc->event_set.note.message[0] != '\0' ? desc->event_set.note.message : NULL;
	event->attr.size = sizeof(event->attr);
	event->attr.sample_type |= FORGE_FIELDS;
	event->attr.use_clockid = true;
	event->attr.clockid = CLOCK_MONOTONIC;
	event->attr.mmap = event->attr.mmap2 = event->attr.comm = event->attr.comm_exec = true;
	return 0;
}

/* Those of the running samplers come first, in their recipes' order, even without a sample. */
static int add_events(struct record_source *source, const struct store_query *store_query)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < (size_t)SAMPLERS_MAX * SELECTED_EVENTS_MAX; i++) {
		const struct sampler *sampler =
			store_query->sampling->samplers[i / SELECTED_EVENTS_MAX];
		const struct event_desc *desc =
			sampler ? sampler->descs[i % SELECTED_EVENTS_MAX] : NULL;
		const struct event_set *event_set =
			desc ? store_query->event_sets[desc->event_set.kind] : NULL;

		if (event_set && event_set->identity == desc->event_set.identity)
			r = add_event(source, desc);
	}
	for (size_t i = 0; r >= 0 && i < store_query->n_tracks; i++)
		r = add_event(source, store_query->tracks[i]->desc);
	return r;
}

/* Has the inspector read what the excerpt's processes lack. */
static int complete_processes(const struct store_query *store_query)
{
	_cleanup_(id_map_deinit) struct id_map processes = {};
	const struct process *last = NULL;

	for (size_t i = 0; i < store_query->n_tracks; i++) {
		struct position position = { .chunk = store_query->tracks[i]->oldest };

		for (const struct entry *entry = NULL;
		     (entry = seek(&position, store_query->from_ns));
		     position.offset += entry_size(entry)) {
			if (entry->process != last &&
			    id_map_put(&processes, (uintptr_t)entry->process, entry->process) < 0)
				return -ENOMEM;
			last = entry->process;
		}
	}
	return inspector_complete(&store_query->sampling->inspector, &processes,
	                          store_query->event_sets[SAMPLE_MEMORY] != NULL);
}

int replay_init(struct replay *replay, const struct store_query *store_query,
                struct pmud_error *error)
{
	struct record_source *source = &replay->source;

	*replay = (struct replay){ .store_query = store_query };
	uname(&replay->host);
	*source = (struct record_source){
		.replay = replay_records,
		.repeatable = true,
		.open_file = open_file,
		.paths_are_foreign = true,
		.is_live = true,
		.name = store_query->name,
		.cpu = store_query->sampling->host.encoder->cpu.full_name,
		.architecture = replay->host.machine,
		.kernel_release = replay->host.release,
		.hostname = replay->host.nodename,
		.hides_kernel = store_query->for_tenant,
		.lost = store_query->for_tenant ? 0 : store_query->missing.lost,
		.hides_lost = store_query->for_tenant && store_query->missing.lost > 0,
	};

	int r = complete_processes(store_query);

	if (r >= 0)
		r = add_events(source, store_query);
	for (size_t i = 0; r >= 0 && i < store_query->notes.count; i++)
		r = text_list_add(&source->notes, "%s", store_query->notes.items[i]);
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
