#include "lib/history/sample-aggregator.h"

#include <sys/param.h>

/* The cycles in a perf_branch_entry's flags. */
#define BRANCH_CYCLES_MASK (UINT64_C(0xffff) << 4)

struct file_slot {
	struct hash_key key;
	/* One more than the index. */
	uint32_t file;
};

/* The key is the PID and the TID, and the comm. */
struct task_slot {
	struct hash_key key;
	const char *process_comm;
	/* One more than the index. */
	uint32_t task;
};

/* A branch whose ends have been looked up. */
struct located_branch {
	struct branch branch;
	uint32_t from;
	uint32_t to;
};

int sample_aggregator_init(struct sample_aggregator *aggregator, struct sample_names *names)
{
	*aggregator = (struct sample_aggregator){
		.names = names,
		.branch_weight = 1,
		.files = HASHMAP_OF(struct file_slot),
		.tasks = HASHMAP_OF(struct task_slot),
		.frames = reallocarray(NULL, CALLCHAIN_FRAMES_MAX, sizeof(struct callchain_frame)),
	};
	return aggregator->frames ? maps_new(&aggregator->maps) : -ENOMEM;
}

void sample_aggregator_deinit(struct sample_aggregator *aggregator)
{
	maps_free(aggregator->maps);
	hashmap_deinit(&aggregator->files);
	hashmap_deinit(&aggregator->tasks);
	free(aggregator->frames);
}

static uint32_t add_file(struct sample_aggregator *aggregator, const struct dso *dso, uint8_t flags)
{
	struct kept_file file = { .flags = flags };

	if (!dso) {
		file.flags |= KEPT_FILE_UNMAPPED;
		return sample_names_add_file(aggregator->names, &file);
	}
	file.kind = (uint8_t)dso->kind;
	file.path = sample_names_text(aggregator->names, dso->path);
	file.flags |= dso->has_code ? KEPT_FILE_HAS_CODE : 0;
	if (flags & KEPT_FILE_DATA) {
		/* Two shared files may have one name, and are then still two pieces of memory. */
		file.version = flags & KEPT_FILE_SHARED ? dso->inode : 0;
		return sample_names_add_file(aggregator->names, &file);
	}

	file.build_id = dso->build_id;
	file.version = dso->kind == DSO_JIT ? dso->index : dso->inode;
	file.symbols = aggregator->find_symbols
	                       ? aggregator->find_symbols(aggregator->userdata, dso, &file.version)
	                       : KEPT_SYMBOLS_NOW;
	file.origin = dso;
	/* Files that are named now must not be taken for one another before that. */
	if (file.symbols == KEPT_SYMBOLS_NOW)
		file.generation = dso->index;
	return sample_names_add_file(aggregator->names, &file);
}

static uint32_t add_location(struct sample_aggregator *aggregator, struct dso_offset position,
                             uint8_t flags)
{
	struct file_slot *slot =
		hashmap_ensure(&aggregator->files, dso_offset_key(position), flags);

	if (!slot) {
		aggregator->names->failed = true;
		return 0;
	}
	if (slot->file == 0)
		slot->file = 1 + add_file(aggregator, position.dso, flags);
	return sample_names_add_offset(aggregator->names, slot->file - 1, position.offset);
}

static uint32_t add_task(struct sample_aggregator *aggregator, uint32_t pid, uint32_t tid,
                         const char *comm, const char *process_comm)
{
	struct sample_names *names = aggregator->names;
	struct task_slot *slot =
		hashmap_ensure(&aggregator->tasks, (uint64_t)pid << 32 | tid, (uintptr_t)comm);

	if (!slot) {
		names->failed = true;
		return 0;
	}
	if (slot->task == 0 || slot->process_comm != process_comm) {
		const struct kept_task task = { .pid = pid,
			                        .tid = tid,
			                        .comm = sample_names_text(names, comm),
			                        .process_comm =
			                                sample_names_text(names, process_comm) };

		slot->task = 1 + sample_names_add_task(names, &task);
		slot->process_comm = process_comm;
	}
	return slot->task - 1;
}

/* As in a report, a stack ends below a caller that is in no code. */
static size_t count_good_frames(const struct sample_aggregator *aggregator, uint32_t pid,
                                size_t count)
{
	for (size_t i = 1; i < count; i++) {
		const struct callchain_frame *frame = &aggregator->frames[i];
		const struct map *map =
			maps_find(aggregator->maps, pid, frame->address, frame->mode);

		if (!map || map->is_data)
			return i;
	}
	return count;
}

/* A stack without a mark is judged when it is read, unless that would need the mappings. */
static enum stack_end judge_end(const struct sample_aggregator *aggregator,
                                const struct record *record, size_t count, size_t n_good)
{
	const enum stack_end marked = callchain_end(&record->sample);

	if (n_good > SAMPLE_DEPTH_MAX)
		return STACK_CUT_TOO_DEEP;
	if (marked != STACK_END_NONE)
		return n_good < count ? STACK_CUT_UNMAPPED : marked;
	if (!evsel_has_callchain(record->event) ||
	    aggregator->frames[n_good - 1].mode != CPUMODE_KERNEL)
		return STACK_END_NONE;
	return maps_highest_address(aggregator->maps, record->pid) == 0 ? STACK_WHOLE
	                                                                : STACK_CUT_NO_REGISTERS;
}

static void add_stack(struct sample_aggregator *aggregator, const struct record *record,
                      struct sample_block *block, struct kept_row *row)
{
	const size_t count = callchain_from_sample(record, aggregator->frames);
	const size_t n_good = count_good_frames(aggregator, record->pid, count);

	row->end = (uint16_t)judge_end(aggregator, record, count, n_good);
	row->node = KEPT_NONE;
	for (size_t i = MIN(n_good, SAMPLE_DEPTH_MAX); i-- > 0;) {
		const struct callchain_frame *frame = &aggregator->frames[i];
		const struct dso_offset position =
			maps_resolve(aggregator->maps, record->pid, frame->address, frame->mode);

		row->node = sample_block_add_node(block, row->node,
		                                  add_location(aggregator, position, 0));
	}
}

static void add_data(struct sample_aggregator *aggregator, const struct record *record,
                     struct kept_row *row)
{
	struct map room;
	const struct map *map = maps_find_data(aggregator->maps, record, &room);
	const bool is_shared = map && map->shared;
	const struct dso_offset position = { map ? map->dso : NULL,
		                             is_shared ? map->offset - map->start : 0 };

	row->address = record->sample.address;
	row->data = add_location(aggregator, position,
	                         is_shared ? KEPT_FILE_DATA | KEPT_FILE_SHARED : KEPT_FILE_DATA);
}

static bool is_empty(const struct branch *branch)
{
	return branch->from == 0 && branch->to == 0;
}

static struct located_branch locate_branch(struct sample_aggregator *aggregator,
                                           const struct record *record, size_t index)
{
	struct located_branch located = { .branch = record_branch(record, index) };
	struct maps *maps = aggregator->maps;

	if (is_empty(&located.branch))
		return located;
	located.from = add_location(
		aggregator, maps_resolve(maps, record->pid, located.branch.from, CPUMODE_ANY), 0);
	located.to = add_location(
		aggregator, maps_resolve(maps, record->pid, located.branch.to, CPUMODE_ANY), 0);
	return located;
}

static uint32_t add_ends(struct sample_block *block, uint32_t node,
                         const struct located_branch *located)
{
	return sample_block_add_node(block, sample_block_add_node(block, node, located->from),
	                             located->to);
}

/* Of their task they keep only the name, which is all that is shown of it. */
static void add_branches(struct sample_aggregator *aggregator, const struct record *record,
                         struct sample_block *block, const struct kept_row *of_sample)
{
	const uint64_t weight = aggregator->branch_weight;
	struct kept_row row = {
		.window = of_sample->window,
		.event = of_sample->event,
		.task = add_task(aggregator, UINT32_MAX, UINT32_MAX,
		                 maps_comm(aggregator->maps, record->tid), NULL),
		.data = KEPT_NONE,
		.count = weight,
		.events = weight * of_sample->events,
		.squares = (double)(weight * weight) * of_sample->squares,
	};
	struct located_branch older = {};

	for (size_t i = record->sample.n_branches; i-- > 0;) {
		const struct located_branch entry = locate_branch(aggregator, record, i);
		const bool is_wrong_path = branch_is_wrong_path(&entry.branch);

		row.type = is_empty(&entry.branch) ? ROW_EMPTY_BRANCHES : ROW_BRANCHES;
		row.detail = entry.branch.flags & ~BRANCH_CYCLES_MASK;
		row.latency_sum = (double)row.events * entry.branch.cycles;
		if (row.type == ROW_EMPTY_BRANCHES)
			row.node = of_sample->node;
		else if (is_wrong_path || is_empty(&older.branch))
			row.node = add_ends(block, KEPT_NONE, &entry);
		else
			row.node = add_ends(block, add_ends(block, KEPT_NONE, &older), &entry);
		sample_block_add_row(block, &row);
		if (!is_wrong_path)
			older = entry;
	}
}

int sample_aggregator_add(struct sample_aggregator *aggregator, const struct record *record,
                          struct sample_block *block, uint32_t window, uint32_t event)
{
	const struct record_sample *sample = &record->sample;
	struct kept_row row = {
		.window = window,
		.event = event,
		.task = add_task(aggregator, record->pid, record->tid,
		                 maps_comm(aggregator->maps, record->tid),
		                 maps_comm(aggregator->maps, record->pid)),
		.data = KEPT_NONE,
		.type = ROW_SAMPLES,
		.mode = (uint8_t)record_cpumode(record),
		.detail = sample->data_src,
		.count = 1,
		.events = sample->period,
		.squares = record_squares(sample),
		.latency_sum = (double)sample->period * (double)sample->weight,
	};

	/* An off-CPU sample's weight is no latency. */
	if (evsel_is_offcpu(record->event))
		row.latency_sum = 0;
	add_stack(aggregator, record, block, &row);
	if (sample->address != 0)
		add_data(aggregator, record, &row);
	sample_block_add_row(block, &row);
	if (aggregator->branch_weight > 0 && evsel_has_branch_stack(record->event))
		add_branches(aggregator, record, block, &row);
	return aggregator->names->failed ? -ENOMEM : 0;
}
