#include "lib/history/sample-source.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/history/sample-thinning.h"
#include "lib/sample/stack-end.h"

#include <math.h>

#define NOTE_THINNED                                                                              \
	"To stay within HistoryMemoryMax= and DiskMax=, some rare rows stand in for others. The " \
	"number of samples is exact, but a small row's figures are estimates, and it may be "     \
	"missing."
#define NOTE_ROUNDED                                                                               \
	"To save room, latencies within 12% of each other were merged at their mean, and a cache " \
	"line lacks the accesses from times when it was not seen to be contended."

enum {
	/* A timeline needs about this many windows. */
	WINDOWS_MIN = 128,
	POSITIONS_PER_RECORD = 256
};

/* One pass over the rows, for one consumer. */
struct row_replay {
	struct sample_source *source;
	struct sample_names *names;
	record_consumer consumer;
	void *context;
	struct pmud_error *error;
	/* A failure of the consumer, which must not be taken for a damaged block. */
	int failure;
	/* How many of the names' locations have been announced. */
	uint32_t n_positions;
	/* The task that was announced last, and its boot. */
	uint32_t task;
	uint32_t boot;
	/* A struct hash_key for each process, by its boot and PID, and its name. */
	struct hashmap processes;
	/* The flags of the windows so far. */
	uint32_t flags;
	/* A frame may need a mark of its mode before it, and the last has that of the end. */
	uint64_t callchain[2 * SAMPLE_DEPTH_MAX + 1];
};

static int emit(struct row_replay *pass, const struct record *record)
{
	pass->failure = pass->consumer(pass->context, record, pass->error);
	return pass->failure < 0 ? -ECANCELED : 0;
}

/* The inode is what find_names() knows the file by. */
static const struct dso *dso_of(struct sample_source *source, const struct kept_file *file)
{
	const uint32_t index = hashmap_index(&source->selection.names.files, file);
	struct dso *dso = id_map_get(&source->dsos, index);

	if (dso)
		return dso;
	dso = malloc(sizeof(*dso));
	if (!dso || id_map_put(&source->dsos, index, dso) < 0) {
		free(dso);
		return NULL;
	}
	*dso = (struct dso){ .kind = file->kind,
		             .path = file->path,
		             .build_id = file->build_id,
		             .inode = 1 + (uint64_t)index,
		             .has_code = file->flags & KEPT_FILE_HAS_CODE };
	return dso;
}

static void find_names(const struct stored_names *stored_names, const struct dso *dso,
                       uint64_t offset, struct stored_location *ret)
{
	const struct sample_source *source =
		(const void *)((const char *)stored_names -
	                       offsetof(struct sample_source, stored_names));
	const struct sample_names *names = &source->selection.names;
	const struct kept_location *location =
		hashmap_get(&names->locations, dso->inode - 1, offset);
	const struct kept_file *file = location ? hashmap_at(&names->files, location->key.a) : NULL;
	const struct kept_frame *frames[STORED_FRAMES_MAX];

	ret->address = location ? location->address : 0;
	ret->has_address = location && (location->flags & KEPT_LOCATION_HAS_ADDRESS);
	ret->is_entry = location && (location->flags & KEPT_LOCATION_ENTRY);
	ret->n_frames = location ? sample_names_list_frames(names, location, frames) : 0;
	ret->is_elf = file && (file->flags & KEPT_FILE_ELF);
	ret->text_address = file ? file->text_address : 0;
	ret->note = file ? file->note : NULL;
	for (size_t i = 0; i < ret->n_frames; i++) {
		const struct kept_function *function = &(struct kept_function){};

		if (frames[i]->function != KEPT_NONE)
			function = hashmap_at(&names->functions, frames[i]->function);
		ret->frames[i] = (struct stored_frame){ function->name,         function->signature,
			                                function->linkage_name, function->address,
			                                frames[i]->source,      frames[i]->line };
	}
}

static int announce_positions(struct row_replay *pass)
{
	struct record_position items[POSITIONS_PER_RECORD];
	struct record record = { .type = RECORD_POSITIONS, .positions.items = items };
	int r = 0;

	while (r >= 0 && pass->n_positions < pass->names->locations.count) {
		const struct kept_file *file = sample_names_file_of(pass->names, pass->n_positions);
		struct record_position *position = &items[record.positions.count++];

		*position = (struct record_position){
			.offset = sample_names_location(pass->names, pass->n_positions++)->key.b,
			.shared = file->flags & KEPT_FILE_SHARED,
		};
		if (!(file->flags & KEPT_FILE_UNMAPPED) &&
		    !(position->dso = dso_of(pass->source, file)))
			return -ENOMEM;
		if (record.positions.count == ARRAY_SIZE(items) ||
		    pass->n_positions == pass->names->locations.count) {
			r = emit(pass, &record);
			record.positions.count = 0;
		}
	}
	return r;
}

static int announce_task(struct row_replay *pass, uint32_t boot, uint32_t index)
{
	const struct kept_task *task = hashmap_at(&pass->names->tasks, index);

	if (pass->task == index && pass->boot == boot)
		return 0;
	pass->task = index;
	pass->boot = boot;

	const struct hash_key *process = hashmap_ensure(
		&pass->processes, (uint64_t)boot << 32 | task->pid, (uintptr_t)task->process_comm);

	if (!process)
		return -ENOMEM;

	const struct record record = {
		.type = RECORD_TASK,
		.pid = task->pid,
		.tid = task->tid,
		.task = { task->comm, task->process_comm,
		          1 + hashmap_index(&pass->processes, process) },
	};

	return emit(pass, &record);
}

static const struct evsel *evsel_of(struct sample_source *source, uint32_t index)
{
	struct record_source *records = &source->source;
	struct evsel *evsel = id_map_get(&source->evsels, index);

	if (evsel)
		return evsel;
	evsel = malloc(sizeof(*evsel));
	if (!evsel || !ARRAY_APPEND(records->events, records->n_events)) {
		free(evsel);
		return NULL;
	}
	*evsel = kept_event_to_evsel(hashmap_at(&source->selection.names.events, index));
	evsel->index = records->n_events - 1;
	records->events[evsel->index] = evsel;
	return id_map_put(&source->evsels, index, evsel) < 0 ? NULL : evsel;
}

static uint64_t address_of(const struct sample_block *block, uint64_t node)
{
	const uint32_t location = (uint32_t)sample_block_node(block, (uint32_t)node)->key.b;

	if (sample_names_file_of(block->names, location)->flags & KEPT_FILE_UNMAPPED)
		return sample_names_location(block->names, location)->key.b;
	return record_position_address(location);
}

static uint64_t caller_of(const struct sample_block *block, uint64_t node)
{
	return sample_block_node(block, (uint32_t)node)->key.a;
}

/* Makes the callchain from which callchain_from_sample() gets the row's frames back. */
static void set_stack(struct row_replay *pass, const struct sample_block *block,
                      const struct kept_row *row, struct record *record)
{
	static const uint16_t modes[] = {
		[CPUMODE_USER] = PERF_RECORD_MISC_USER,
		[CPUMODE_KERNEL] = PERF_RECORD_MISC_KERNEL,
		[CPUMODE_GUEST] = PERF_RECORD_MISC_GUEST_KERNEL,
	};
	uint64_t context = row->mode == CPUMODE_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
	size_t count = 0;

	record->misc = modes[row->mode];
	/* A frame of 0 would be skipped, and the caller be taken for the ip. */
	record->sample.ip = address_of(block, row->node) ?: 1;
	pass->callchain[count++] = context;
	pass->callchain[count++] = record->sample.ip;
	for (uint64_t node = caller_of(block, row->node); node != KEPT_NONE;
	     node = caller_of(block, node)) {
		const bool leaves_kernel =
			context == (uint64_t)PERF_CONTEXT_KERNEL &&
			!sample_names_is_kernel(
				block->names,
				(uint32_t)sample_block_node(block, (uint32_t)node)->key.b);

		if (leaves_kernel)
			pass->callchain[count++] = context = PERF_CONTEXT_USER;
		pass->callchain[count++] = address_of(block, node) + !leaves_kernel;
	}
	/* A later version may know more reasons for a cut. */
	if (row->end != STACK_END_NONE)
		pass->callchain[count++] =
			stack_end_marker(row->end < STACK_END_COUNT ? row->end : STACK_CUT_NO_RULE);
	record->sample.callchain = pass->callchain;
	record->sample.n_callchain = count;
}

static struct record_branch_sum branches_of(const struct sample_block *block,
                                            const struct kept_row *row)
{
	struct record_branch_sum sum = { .cycles = kept_row_latency(row) };

	if (row->type == ROW_EMPTY_BRANCHES)
		return sum;

	const uint64_t source = caller_of(block, row->node);
	const uint64_t older = caller_of(block, source);

	sum.branch = branch_from_flags(address_of(block, source), address_of(block, row->node),
	                               row->detail);
	if (older != KEPT_NONE) {
		sum.older_to = address_of(block, older);
		sum.older_from = address_of(block, caller_of(block, older));
	}
	return sum;
}

static int replay_row(struct row_replay *pass, const struct selected_block *selected,
                      const struct sample_block *block, const struct kept_row *row)
{
	const struct sample_selection *selection = selected->selection;
	const struct sample_window *window = sample_block_window(block, row->window);
	const struct kept_event *event = hashmap_at(&pass->names->events, row->event);
	const struct kept_task *task = hashmap_at(&pass->names->tasks, row->task);

	if (selection->event && event->name != selection->event)
		return 0;

	struct record_kept kept = { .window_ns = window->to_ns - window->from_ns,
		                    .squares = row->squares };
	struct record record = {
		.type = row->type == ROW_SAMPLES ? PERF_RECORD_SAMPLE : RECORD_BRANCH_SUM,
		.event = evsel_of(pass->source, row->event),
		.cgroup = selected->cgroup->path,
		.names = &selected->cgroup->names,
		.fields = event->attr[KEPT_ATTR_SAMPLE_TYPE] | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD,
		.pid = task->pid,
		.tid = task->tid,
		.time_ns = timeline_date_of_start(&selection->db->timeline,
		                                  sample_window_middle(window)),
		.sample = { .period = row->events, .count = row->count, .kept = &kept },
	};

	if (!record.event)
		return -ENOMEM;
	if (row->type == ROW_SAMPLES) {
		set_stack(pass, block, row, &record);
		record.sample.address = row->address;
		record.sample.data_src = row->detail;
		record.sample.weight = (uint64_t)fmin(kept_row_latency(row) + 0.5, 0x1p62);
		kept.data_position =
			row->data == KEPT_NONE ? 0 : record_position_address(row->data);
	} else {
		kept.branches = branches_of(block, row);
	}
	/* Rounding takes nothing from page faults that a report shows. */
	pass->flags |= window->flags & WINDOW_THINNED;
	if (row->latency_sum > 0 || kept_row_is_notable(row))
		pass->flags |= window->flags & WINDOW_ROUNDED;

	const int r = announce_task(pass, selected->cgroup->boot, row->task);

	return r < 0 ? r : emit(pass, &record);
}

static uint64_t timeline_width(const void *userdata, uint64_t end_ns)
{
	const struct sample_selection *selection = userdata;

	return (selection->to_ns - selection->from_ns) / WINDOWS_MIN;
}

/* Leaves the block its share of the most rows that an answer is made from. */
static int limit_rows(const struct sample_selection *selection, struct sample_block *block)
{
	const size_t share = block->rows.count * SAMPLE_SOURCE_ROWS_MAX / selection->n_rows;
	const struct block_transform merge = { .width_at = timeline_width, .userdata = selection };
	const int r = block->windows.count > 1 ? sample_block_rewrite(block, &merge) : 0;

	return r < 0 ? r : sample_block_thin(block, share);
}

static bool is_all_selected(const struct selected_block *selected, const struct sample_block *block)
{
	for (size_t i = 0; i < block->windows.count; i++)
		if (!selected_block_has_window(selected, sample_block_window(block, i)))
			return false;
	return !selected->transform.redacts;
}

static int replay_block(void *userdata, const struct selected_block *selected)
{
	struct row_replay *pass = userdata;
	_cleanup_(sample_block_deinit) struct sample_block block = {};

	if (!selected->cgroup)
		return 0;
	sample_block_init(&block, pass->names);

	int r = sample_block_decode(&block, selected->stored, SAMPLE_PART_ROWS, NULL);

	if (r >= 0 && !is_all_selected(selected, &block))
		r = sample_block_rewrite(&block, &selected->transform);
	if (r >= 0 && selected->selection->n_rows > SAMPLE_SOURCE_ROWS_MAX)
		r = limit_rows(selected->selection, &block);
	if (r >= 0)
		r = announce_positions(pass);
	for (size_t i = 0; r >= 0 && i < block.rows.count; i++)
		r = replay_row(pass, selected, &block, hashmap_at(&block.rows, i));
	return r;
}

static int add_row_notes(struct sample_source *source, uint32_t flags)
{
	int r = 0;

	if (flags & WINDOW_THINNED)
		r = record_source_note(&source->source, "%s", NOTE_THINNED);
	if (r >= 0 && (flags & WINDOW_ROUNDED))
		r = record_source_note(&source->source, "%s", NOTE_ROUNDED);
	if (r >= 0 && source->selection.db->n_damaged > 0)
		r = record_source_note(
			&source->source,
			"Part of the history is damaged, and its samples are missing.");
	return r;
}

static int replay(struct record_source *records, record_consumer consumer, void *context,
                  struct pmud_error *error)
{
	struct sample_source *source = (struct sample_source *)records;
	struct sample_selection *selection = &source->selection;
	struct row_replay pass = {
		.source = source,
		.names = &selection->names,
		.consumer = consumer,
		.context = context,
		.error = error,
		.task = KEPT_NONE,
		.processes = HASHMAP_OF(struct hash_key),
	};
	int r = sample_names_resolve_stored(&selection->names, selection->db, &selection->resolver);

	if (r >= 0)
		r = sample_selection_visit(selection, replay_block, &pass);
	hashmap_deinit(&pass.processes);
	if (r >= 0)
		r = add_row_notes(source, pass.flags);
	if (pass.failure < 0 || r >= 0)
		return pass.failure;
	return r == -ENOMEM ? error_oom(error)
	                    : error_set(error, r, "%s", selection->db->error.message);
}

static uint64_t sum_over_kinds(const struct sample_selection *selection, enum window_sum which)
{
	uint64_t sum = 0;

	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++)
		sum += selection->kinds[kind].host.sums[which];
	return sum;
}

static bool is_redacted(const struct sample_selection *selection)
{
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (selection->kinds[kind].host.flags & WINDOW_REDACTED)
			return true;
	return selection->request.scope.tenant;
}

static const struct kept_set *set_of(const struct sample_selection *selection,
                                     enum sample_kind kind)
{
	const uint32_t index = selection->kinds[kind].set;

	return index == KEPT_NONE ? NULL : hashmap_at(&selection->names.sets, index);
}

int sample_source_init(struct sample_source *source, struct history_db *db,
                       const struct sample_request *request, struct pmud_error *error)
{
	struct sample_selection *selection = &source->selection;
	int r = sample_selection_init(selection, db, request);

	if (r >= 0 && sample_selection_note(selection) < 0)
		r = error_oom(&db->error);
	if (r < 0)
		return error_set(error, r, "%s", db->error.message);

	const struct kept_set *set =
		set_of(selection, (enum sample_kind)__builtin_ctz(selection->request.kinds));
	const uint64_t lost = sum_over_kinds(selection, WINDOW_LOST);

	source->stored_names.find = find_names;
	source->from_ns = timeline_date_of_start(&db->timeline, selection->from_ns);
	source->to_ns = timeline_date_of_end(&db->timeline, selection->to_ns);
	source->source = (struct record_source){
		.replay = replay,
		.repeatable = true,
		.stored_names = &source->stored_names,
		.paths_are_foreign = true,
		.is_live = true,
		.hides_kernel = is_redacted(selection),
		.name = request->scope.cgroup ?: "every cgroup",
		.cpu = set->cpu,
		.architecture = set->architecture,
		.kernel_release = set->kernel_release,
		.hostname = set->hostname,
		.lost = is_redacted(selection) ? 0 : lost,
		.hides_lost = is_redacted(selection) && lost > 0,
		.notes = selection->notes,
	};
	selection->notes = (struct text_list){};
	return 0;
}

int sample_source_open(struct sample_source *source, const char *path,
                       const struct sample_request *request, struct pmud_error *error)
{
	int r = history_db_open(path, HISTORY_READ_FILE, &source->own_db, error);

	if (r < 0)
		return r;
	r = sample_source_init(source, source->own_db, request, error);
	if (r < 0)
		error_prefix(error, "%s", path);
	else if (!request->scope.cgroup)
		source->source.name = path;
	return r;
}

void sample_source_deinit(struct sample_source *source)
{
	for (size_t i = 0; i < source->source.n_events; i++)
		free(source->source.events[i]);
	free(source->source.events);
	text_list_deinit(&source->source.notes);
	for (size_t i = 0; i < id_map_count(&source->dsos); i++)
		free(id_map_at(&source->dsos, i));
	id_map_deinit(&source->dsos);
	id_map_deinit(&source->evsels);
	sample_selection_deinit(&source->selection);
	history_db_freep(&source->own_db);
	*source = (struct sample_source){};
}

void sample_source_write_json(const struct sample_source *source, struct buffer *out)
{
	const struct sample_selection *selection = &source->selection;
	const uint64_t throttled = sum_over_kinds(selection, WINDOW_THROTTLED);
	_cleanup_(buffer_deinit) struct buffer text = {};
	uint64_t sampled_ns = 0;

	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		const struct kept_set *set = set_of(selection, kind);
		const uint64_t *sums = selection->kinds[kind].host.sums;

		if (set)
			buffer_printf(&text, "%s%s, with %s", text.length > 0 ? "; " : "",
			              set->name, set->description);
		if (sums[WINDOW_SAMPLED_NS] > sums[WINDOW_PAUSED_NS])
			sampled_ns =
				MAX(sampled_ns, sums[WINDOW_SAMPLED_NS] - sums[WINDOW_PAUSED_NS]);
	}
	json_write_string(out, "source", buffer_text(&text));
	json_write_count(out, "cgroups", selection->n_cgroups);
	json_write_count(out, "fromNs", source->from_ns);
	json_write_count(out, "toNs", source->to_ns);
	if (sampled_ns > 0)
		json_write_count(out, "durationNs", sampled_ns);
	if (is_redacted(selection) && throttled > 0)
		json_write_null(out, "throttled");
	else
		json_write_count(out, "throttled", throttled);
}
