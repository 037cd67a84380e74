#include "lib/symbol/maps.h"

#include "lib/base/array.h"
#include "lib/base/id-map.h"
#include "lib/base/string-pool.h"

#include <sys/param.h>

#define KERNEL_PATH "[kernel.kallsyms]"
#define DELETED " (deleted)"

struct process_maps {
	struct map_list *list;
	/* The program, which is the first file that is mapped as code, and its code's maps. */
	const struct dso *program;
	struct map_list *program_text;
	bool has_jit;
	uint64_t highest_address;
	uint32_t n_changes;
	uint32_t exec_id;
};

struct maps {
	/* A struct process_maps by PID, and a name by TID. */
	struct id_map processes;
	struct id_map comms;
	uint32_t last_exec_id;
	uint64_t n_changes;
	/* Nearly every look-up is for the same process as the one before. */
	struct process_maps *recent;
	uint32_t recent_pid;

	struct string_pool strings;
	/*
	 * Each struct dso, by the address of its interned struct dso_key. No DSO is ever removed,
	 * so they are in index order.
	 */
	struct id_map dsos;

	/* Modules and generated code. Every other kernel address belongs to kernel_image. */
	struct map_list *kernel_list;
	struct map kernel_image;
	uint64_t kernel_text_start;
	uint64_t kernel_text_end;

	/* For RECORD_POSITIONS: a map for each, and the DSO for each one of the source's. */
	struct map *positions;
	size_t n_positions;
	struct id_map position_dsos;
};

/* What makes two DSOs the same. It is compared as bytes, so it must have no padding. */
struct dso_key {
	uint64_t path;
	uint64_t parent;
	uint64_t jit_bias;
	uint64_t jit_pid;
	uint64_t inode;
	uint64_t generation;
	uint32_t major;
	uint32_t minor;
	uint32_t kind;
	uint8_t build_id[BUILD_ID_SIZE_MAX];
};

static struct dso *dso_at(const struct maps *maps, size_t index)
{
	return id_map_at(&maps->dsos, index);
}

static bool generations_differ(const struct dso *a, const struct dso *b)
{
	return a->generation != 0 && b->generation != 0 && a->generation != b->generation;
}

/* Returns 0 if out of memory. */
static uintptr_t intern_key(struct maps *maps, const struct dso *dso, uint64_t generation)
{
	struct dso_key key = { (uintptr_t)dso->path,
		               (uintptr_t)dso->parent,
		               dso->jit_bias,
		               dso->may_be_jit ? dso->pid : 0,
		               dso->inode,
		               generation,
		               dso->major,
		               dso->minor,
		               dso->kind,
		               {} };

	memcpy(key.build_id, dso->build_id.bytes, sizeof(key.build_id));
	return (uintptr_t)string_pool_intern(&maps->strings, &key, sizeof(key));
}

/* Returns the DSO that is equal to this one, which is added if it is new. NULL if out of memory. */
static const struct dso *find_or_add_dso(struct maps *maps, struct dso dso, size_t path_length)
{
	dso.path = string_pool_intern(&maps->strings, dso.path, path_length);

	/*
	 * A record that perf made from /proc has no generation, and matches the first DSO that has
	 * one.
	 */
	uintptr_t key = intern_key(maps, &dso, 0);
	struct dso *known = id_map_get(&maps->dsos, key);

	if (known && generations_differ(known, &dso)) {
		key = intern_key(maps, &dso, dso.generation);
		known = id_map_get(&maps->dsos, key);
	}
	if (known) {
		known->generation = MAX(known->generation, dso.generation);
		known->has_code |= dso.has_code;
	}
	if (known || !dso.path || key == 0)
		return known;
	known = malloc(sizeof(*known));
	if (!known || id_map_put(&maps->dsos, key, known) < 0) {
		free(known);
		return NULL;
	}
	*known = dso;
	known->index = (uint32_t)id_map_count(&maps->dsos) - 1;
	if (dso.kind == DSO_KERNEL || dso.kind == DSO_MODULE)
		known->kernel = dso_at(maps, 0);
	return known;
}

int maps_new(struct maps **ret)
{
	_cleanup_(maps_freep) struct maps *maps = calloc(1, sizeof(*maps));
	const struct dso kernel = { .kind = DSO_KERNEL, .path = KERNEL_PATH };

	if (!maps)
		return -ENOMEM;
	maps->kernel_image.end = UINT64_MAX;
	maps->kernel_image.dso = find_or_add_dso(maps, kernel, strlen(kernel.path));
	if (!maps->kernel_image.dso)
		return -ENOMEM;
	*ret = TAKE(maps);
	return 0;
}

void maps_free(struct maps *maps)
{
	if (!maps)
		return;
	for (size_t i = 0; i < id_map_count(&maps->processes); i++) {
		struct process_maps *process = id_map_at(&maps->processes, i);

		map_list_unref(process->list);
		map_list_unref(process->program_text);
		free(process);
	}
	for (size_t i = 0; i < id_map_count(&maps->dsos); i++)
		free(dso_at(maps, i));
	map_list_unref(maps->kernel_list);
	free(maps->positions);
	id_map_deinit(&maps->position_dsos);
	id_map_deinit(&maps->processes);
	id_map_deinit(&maps->comms);
	id_map_deinit(&maps->dsos);
	string_pool_deinit(&maps->strings);
	free(maps);
}

static struct process_maps *find_process(struct maps *maps, uint32_t pid)
{
	if (!maps->recent || maps->recent_pid != pid) {
		maps->recent = id_map_get(&maps->processes, pid);
		maps->recent_pid = pid;
	}
	return maps->recent;
}

/* Gives the PID a new address space, which replaces that of any process that had it before. */
static struct process_maps *start_process(struct maps *maps, uint32_t pid,
                                          const struct process_maps *parent)
{
	struct process_maps started = parent ? *parent : (struct process_maps){};
	struct process_maps *process = find_process(maps, pid);

	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || id_map_put(&maps->processes, pid, process) < 0) {
			free(process);
			return NULL;
		}
	}
	started.exec_id = ++maps->last_exec_id;
	maps->n_changes++;
	map_list_ref(started.list);
	map_list_ref(started.program_text);
	map_list_unref(process->list);
	map_list_unref(process->program_text);
	*process = started;
	return process;
}

static const struct dso *find_or_add_jit(struct maps *maps, uint32_t pid, const struct dso *parent)
{
	char path[32];
	const struct dso dso = { .kind = DSO_JIT, .path = path, .pid = pid, .parent = parent };

	snprintf(path, sizeof(path), DSO_PERF_MAP_FORMAT, pid);
	return find_or_add_dso(maps, dso, strlen(path));
}

static const struct dso *find_or_add_mapped(struct maps *maps, const struct record *record,
                                            enum dso_kind kind)
{
	const struct record_mmap *mmap = &record->mmap;
	const size_t suffix = text_ends_with(mmap->path, DELETED) ? strlen(DELETED) : 0;
	const struct dso dso = {
		.kind = kind,
		.path = mmap->path,
		.build_id = mmap->build_id,
		.major = mmap->major,
		.minor = mmap->minor,
		.inode = mmap->inode,
		.generation = mmap->generation,
		.has_code = mmap->executable,
		.pid = record->pid,
		.may_be_jit = dso_may_be_jit(mmap),
		.jit_bias = dso_may_be_jit(mmap) ? mmap->start - mmap->offset : 0,
	};

	return find_or_add_dso(maps, dso, strlen(dso.path) - suffix);
}

static int insert_map(struct maps *maps, struct map_list **list, const struct record *record,
                      enum dso_kind kind)
{
	const struct record_mmap *mmap = &record->mmap;
	struct map map = { .start = mmap->start,
		           .shared = mmap->shared,
		           .is_data = !mmap->executable && kind != DSO_MODULE };

	if (__builtin_add_overflow(mmap->start, mmap->length, &map.end))
		map.end = UINT64_MAX;
	/* The vDSO's offset is ignored, since kernel versions report different ones. */
	if (kind != DSO_VDSO)
		map.offset = kind == DSO_FILE ? mmap->offset : mmap->start;
	map.dso = kind == DSO_JIT ? find_or_add_jit(maps, record->pid, NULL)
	                          : find_or_add_mapped(maps, record, kind);
	return map.dso ? map_list_insert(list, &map) : -ENOMEM;
}

static int handle_kernel_mmap(struct maps *maps, const struct record *record)
{
	const struct record_mmap *mmap = &record->mmap;
	const char *ref_symbol = text_after(mmap->path, KERNEL_PATH);
	struct dso *kernel = dso_at(maps, 0);

	if (!ref_symbol && *mmap->path != '/' && *mmap->path != '[')
		return 0;
	if (!ref_symbol)
		return insert_map(maps, &maps->kernel_list, record, DSO_MODULE);
	maps->kernel_text_start = mmap->start;
	maps->kernel_text_end = mmap->start + mmap->length;
	kernel->build_id = mmap->build_id;
	kernel->ref_address = mmap->offset;
	kernel->ref_symbol = string_pool_intern(&maps->strings, ref_symbol, strlen(ref_symbol));
	return kernel->ref_symbol ? 0 : -ENOMEM;
}

static int track_program_text(struct process_maps *process, const struct map *map)
{
	if (!process->program)
		process->program = map->dso;
	if (map->dso != process->program || dso_is_named_like_library(map->dso->path))
		return 0;
	return map_list_insert(&process->program_text, map);
}

/*
 * To get huge pages, programs copy their code into other memory at the same address. So anonymous
 * code in place of the program's is taken to be the program's. That does not hold for a library:
 * no record tells of munmap(), and a JIT may get the addresses of one that was unloaded.
 */
static int restore_program_text(struct process_maps *process, struct map anonymous)
{
	for (uint64_t at = anonymous.start; at < anonymous.end;) {
		const struct map *text = map_list_find_next(process->program_text, at);

		if (!text || text->start >= anonymous.end)
			break;

		struct map part = *text;

		part.start = MAX(text->start, at);
		part.end = MIN(text->end, anonymous.end);
		part.offset += part.start - text->start;
		if (map_list_insert(&process->list, &part) < 0)
			return -ENOMEM;
		at = part.end;
	}
	return 0;
}

static int handle_mmap(struct maps *maps, const struct record *record)
{
	const enum cpumode mode = record_cpumode(record);

	if (mode == CPUMODE_GUEST)
		return 0;
	if (mode == CPUMODE_KERNEL)
		return handle_kernel_mmap(maps, record);

	const enum dso_kind kind = dso_kind_of(&record->mmap);
	struct process_maps *process = find_process(maps, record->pid);

	if (!process)
		process = start_process(maps, record->pid, NULL);
	if (!process || insert_map(maps, &process->list, record, kind) < 0)
		return -ENOMEM;

	const struct map *map = map_list_find(process->list, record->mmap.start);

	process->n_changes++;
	if (!map || record->mmap.length == 0 || !record->mmap.executable)
		return 0;
	process->highest_address = MAX(process->highest_address, map->end - 1);
	if (kind == DSO_JIT) {
		process->has_jit = true;
		return restore_program_text(process, *map);
	}
	return kind == DSO_FILE ? track_program_text(process, map) : 0;
}

static int handle_ksymbol(struct maps *maps, const struct record *record)
{
	const uint64_t start = record->ksymbol.start;
	const struct dso dso = { .kind = DSO_KSYMBOL, .path = record->ksymbol.name };
	const struct map map = {
		.start = start,
		.end = start + record->ksymbol.length,
		.offset = start,
		.dso = record->ksymbol.removed ? maps->kernel_image.dso
		                               : find_or_add_dso(maps, dso, strlen(dso.path)),
	};

	return map.dso ? map_list_insert(&maps->kernel_list, &map) : -ENOMEM;
}

static int set_comm(struct maps *maps, uint32_t tid, const char *comm)
{
	if (comm)
		return id_map_put(&maps->comms, tid, (void *)comm);
	id_map_remove(&maps->comms, tid);
	return 0;
}

static int handle_comm(struct maps *maps, const struct record *record)
{
	const char *comm = string_pool_intern(&maps->strings, record->comm, strlen(record->comm));

	if (!comm || ((record->misc & PERF_RECORD_MISC_COMM_EXEC) &&
	              !start_process(maps, record->pid, NULL)))
		return -ENOMEM;
	return set_comm(maps, record->tid, comm);
}

/* The child may write a perf map of its own for the code that it has inherited. */
static int inherit_jit(struct maps *maps, struct process_maps *child, uint32_t pid)
{
	uint64_t at = 0;

	for (const struct map *next = NULL; (next = map_list_find_next(child->list, at));) {
		struct map map = *next;

		at = map.end;
		if (map.dso->kind != DSO_JIT)
			continue;
		map.dso = find_or_add_jit(maps, pid, map.dso);
		if (!map.dso || map_list_insert(&child->list, &map) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int handle_fork(struct maps *maps, const struct record *record)
{
	/*
	 * perf sets this flag in the forks that it synthesizes for tasks that existed before the
	 * recording began.
	 */
	const bool is_synthesized = record->misc & PERF_RECORD_MISC_FORK_EXEC;
	const struct process_maps *parent =
		is_synthesized ? NULL : find_process(maps, record->parent.pid);

	if (record->pid == record->tid && record->pid != record->parent.pid) {
		struct process_maps *child = start_process(maps, record->pid, parent);

		if (!child || (child->has_jit && inherit_jit(maps, child, record->pid) < 0))
			return -ENOMEM;
	}
	if (is_synthesized)
		return 0;
	return set_comm(maps, record->tid, maps_comm(maps, record->parent.tid));
}

static const struct dso *find_or_add_kept(struct maps *maps, const struct dso *given)
{
	const struct dso *dso = id_map_get(&maps->position_dsos, (uintptr_t)given);

	if (dso)
		return dso;
	dso = find_or_add_dso(maps, *given, strlen(given->path));
	return dso && id_map_put(&maps->position_dsos, (uintptr_t)given, (void *)dso) == 0 ? dso
	                                                                                   : NULL;
}

static int handle_positions(struct maps *maps, const struct record *record)
{
	for (size_t i = 0; i < record->positions.count; i++) {
		const struct record_position *position = &record->positions.items[i];
		const uint64_t start = record_position_address((uint32_t)maps->n_positions);
		const struct dso *dso =
			position->dso ? find_or_add_kept(maps, position->dso) : NULL;
		struct map *map = ARRAY_APPEND(maps->positions, maps->n_positions);

		if (!map || (position->dso && !dso))
			return -ENOMEM;
		*map = (struct map){ start, start + 1, position->offset, dso,
			             .shared = position->shared };
	}
	return 0;
}

static int handle_task(struct maps *maps, const struct record *record)
{
	struct process_maps *process = start_process(maps, record->pid, NULL);

	if (!process || set_comm(maps, record->pid, record->task.process_comm) < 0)
		return -ENOMEM;
	process->exec_id = record->task.exec_id;
	return set_comm(maps, record->tid, record->task.comm);
}

int maps_update(struct maps *maps, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		maps->n_changes++;
		return handle_mmap(maps, record);
	case PERF_RECORD_KSYMBOL:
		maps->n_changes++;
		return handle_ksymbol(maps, record);
	case PERF_RECORD_COMM:
		return handle_comm(maps, record);
	case PERF_RECORD_FORK:
		return handle_fork(maps, record);
	case RECORD_POSITIONS:
		maps->n_changes++;
		return handle_positions(maps, record);
	case RECORD_TASK:
		return handle_task(maps, record);
	default:
		return 0;
	}
}

/*
 * If a program was replaced during the recording, its path has several files, and the build-id for
 * that path is right for only one of them.
 */
static bool has_several_inodes(const struct maps *maps, const char *path)
{
	const struct dso *seen = NULL;

	for (size_t i = 0; i < id_map_count(&maps->dsos); i++) {
		const struct dso *dso = dso_at(maps, i);

		if (dso->path != path || dso->inode == 0)
			continue;
		if (seen && (seen->inode != dso->inode || generations_differ(seen, dso)))
			return true;
		seen = dso;
	}
	return false;
}

void maps_apply_build_ids(struct maps *maps, const struct record_source *source)
{
	for (size_t i = 0; i < source->n_build_ids; i++) {
		const struct dso_build_id *entry = &source->build_ids[i];
		/* perf names the kernel by its vmlinux, if it found one. */
		const bool is_image = entry->is_kernel && strstr(entry->path, "vmlinux");
		const char *path =
			string_pool_find(&maps->strings, is_image ? KERNEL_PATH : entry->path);

		if (!path || has_several_inodes(maps, path))
			continue;
		for (size_t j = 0; j < id_map_count(&maps->dsos); j++)
			if (dso_at(maps, j)->path == path && dso_at(maps, j)->build_id.size == 0)
				dso_at(maps, j)->build_id = entry->build_id;
	}
}

/* On s390 the kernel has an address space of its own, and low addresses. */
static bool is_kernel_address(const struct maps *maps, uint64_t address)
{
	return address > INT64_MAX ||
	       (maps->kernel_text_start > 0 && address >= maps->kernel_text_start &&
	        address < maps->kernel_text_end);
}

__attribute__((flatten)) const struct map *maps_find(struct maps *maps, uint32_t pid,
                                                     uint64_t address, enum cpumode mode)
{
	const uint64_t position = (address - RECORD_POSITION_BASE) / 2;
	const struct map *map = NULL;

	if (position < maps->n_positions)
		return maps->positions[position].dso ? &maps->positions[position] : NULL;
	if (mode == CPUMODE_GUEST)
		return NULL;
	if (mode != CPUMODE_KERNEL) {
		const struct process_maps *process = find_process(maps, pid);

		map = map_list_find(process ? process->list : NULL, address);
	}
	if (!map && mode != CPUMODE_USER)
		map = map_list_find(maps->kernel_list, address);
	if (map || mode == CPUMODE_USER)
		return map;
	return mode == CPUMODE_KERNEL || is_kernel_address(maps, address) ? &maps->kernel_image
	                                                                  : NULL;
}

__attribute__((noinline)) static const struct map *
find_any_data(struct maps *maps, const struct record *record, struct map *room)
{
	const struct record_sample *sample = &record->sample;
	const enum cpumode mode =
		record_cpumode(record) == CPUMODE_GUEST ? CPUMODE_GUEST : CPUMODE_ANY;

	if (!record_has_data(sample))
		return NULL;
	if (!sample->kept)
		return maps_find(maps, record->pid, sample->address, mode);

	const struct map *map = maps_find(maps, record->pid, sample->kept->data_position, mode);

	if (!map)
		return NULL;
	*room = (struct map){ 0, UINT64_MAX, map->offset, map->dso, map->shared, map->is_data };
	return room;
}

__attribute__((flatten)) const struct map *
maps_find_data(struct maps *maps, const struct record *record, struct map *room)
{
	const struct record_sample *sample = &record->sample;
	const struct map *map = NULL;

	/* Most data is in the same process as the last, and is found without a call. */
	if (maps->recent && maps->recent_pid == record->pid && maps->n_positions == 0 &&
	    !sample->kept && sample->address != 0 && record_cpumode(record) != CPUMODE_GUEST)
		map = map_list_find(maps->recent->list, sample->address);
	return map ?: find_any_data(maps, record, room);
}

uint64_t maps_n_changes(const struct maps *maps)
{
	return maps->n_changes;
}

const char *maps_comm(const struct maps *maps, uint32_t tid)
{
	return id_map_get(&maps->comms, tid);
}

uint32_t maps_exec_id(struct maps *maps, uint32_t pid)
{
	const struct process_maps *process = find_process(maps, pid);

	return process ? process->exec_id : 0;
}

uint64_t maps_version(struct maps *maps, uint32_t pid)
{
	const struct process_maps *process = find_process(maps, pid);

	return process ? (uint64_t)process->exec_id << 32 | process->n_changes : 0;
}

uint64_t maps_highest_address(struct maps *maps, uint32_t pid)
{
	const struct process_maps *process = find_process(maps, pid);

	return process ? process->highest_address : 0;
}

const struct dso *maps_dso(const struct maps *maps, size_t index)
{
	return index < id_map_count(&maps->dsos) ? dso_at(maps, index) : NULL;
}
