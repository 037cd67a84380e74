#include "lib/symbol/maps.h"

#include "lib/base/array.h"
#include "lib/base/id-map.h"
#include "lib/base/string-pool.h"
#include "lib/symbol/map-list.h"

#include <inttypes.h>

#define KERNEL_PATH "[kernel.kallsyms]"
#define DELETED " (deleted)"

struct process {
	struct layout *layout;
	uint32_t run;
};

struct maps {
	struct id_map processes;
	struct id_map comms;
	uint32_t n_runs;
	/* Nearly every look-up is for the same process as the one before. */
	struct process *recent;
	uint32_t recent_pid;

	struct string_pool names;
	/* By the kept copy of a struct identity. */
	struct id_map files_by_identity;
	struct dso **files;
	size_t n_files;

	/* Modules and what the kernel generates. Every other kernel address is the image's. */
	struct layout *kernel_layout;
	struct map kernel_image;
	uint64_t kernel_text_start;
	uint64_t kernel_text_end;
};

/* Compared as bytes, so it has no padding. */
struct identity {
	uint64_t path;
	uint64_t inode;
	uint64_t generation;
	uint32_t major;
	uint32_t minor;
	uint32_t kind;
	uint8_t build_id[BUILD_ID_SIZE_MAX];
};

/* How the kernel names memory that no file on a disk backs. */
static const char *const anonymous_prefixes[] = {
	"//anon", "[", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:doublemapper",
};

static bool generations_differ(const struct dso *a, const struct dso *b)
{
	return a->generation != 0 && b->generation != 0 && a->generation != b->generation;
}

/* 0 without memory. */
static uintptr_t key_of(struct maps *maps, const struct dso *file, uint64_t generation)
{
	struct identity identity = { (uintptr_t)file->path, file->inode, generation, file->major,
		                     file->minor,           file->kind,  {} };

	memcpy(identity.build_id, file->build_id.bytes, sizeof(identity.build_id));
	return (uintptr_t)string_pool_intern(&maps->names, &identity, sizeof(identity));
}

static const struct dso *keep_file(struct maps *maps, struct dso file, size_t path_length)
{
	file.path = string_pool_intern(&maps->names, file.path, path_length);

	/* What perf read from /proc has no generation, and is the same file as the first that has.
	 */
	uintptr_t key = key_of(maps, &file, 0);
	struct dso *kept = id_map_get(&maps->files_by_identity, key);

	if (kept && generations_differ(kept, &file)) {
		key = key_of(maps, &file, file.generation);
		kept = id_map_get(&maps->files_by_identity, key);
	}
	if (kept) {
		kept->generation = MAX(kept->generation, file.generation);
		kept->has_code |= file.has_code;
	}
	if (kept || !file.path || key == 0)
		return kept;
	kept = malloc(sizeof(*kept));

	struct dso **slot = kept ? ARRAY_APPEND(maps->files, maps->n_files) : NULL;

	if (!slot) {
		free(kept);
		return NULL;
	}
	*slot = kept;
	*kept = file;
	kept->index = (uint32_t)(maps->n_files - 1);
	if (file.kind == DSO_KERNEL || file.kind == DSO_MODULE)
		kept->kernel = maps->files[0];
	return id_map_put(&maps->files_by_identity, key, kept) < 0 ? NULL : kept;
}

int maps_new(struct maps **ret)
{
	_cleanup_(maps_freep) struct maps *maps = calloc(1, sizeof(*maps));
	const struct dso kernel = { .kind = DSO_KERNEL, .path = KERNEL_PATH };

	if (!maps)
		return -ENOMEM;
	maps->kernel_image.end = UINT64_MAX;
	maps->kernel_image.file = keep_file(maps, kernel, strlen(kernel.path));
	if (!maps->kernel_image.file)
		return -ENOMEM;
	*ret = TAKE(maps);
	return 0;
}

void maps_free(struct maps *maps)
{
	if (!maps)
		return;
	for (size_t i = 0; i < id_map_count(&maps->processes); i++) {
		struct process *process = id_map_at(&maps->processes, i);

		layout_unref(process->layout);
		free(process);
	}
	for (size_t i = 0; i < maps->n_files; i++)
		free(maps->files[i]);
	free(maps->files);
	layout_unref(maps->kernel_layout);
	id_map_deinit(&maps->processes);
	id_map_deinit(&maps->comms);
	id_map_deinit(&maps->files_by_identity);
	string_pool_deinit(&maps->names);
	free(maps);
}

static struct process *find_process(struct maps *maps, uint32_t pid)
{
	if (!maps->recent || maps->recent_pid != pid) {
		maps->recent = id_map_get(&maps->processes, pid);
		maps->recent_pid = pid;
	}
	return maps->recent;
}

/* Whatever had the PID before is gone. */
static struct process *start_process(struct maps *maps, uint32_t pid, struct layout *layout)
{
	struct process *process = find_process(maps, pid);

	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || id_map_put(&maps->processes, pid, process) < 0) {
			free(process);
			return NULL;
		}
	}
	layout_ref(layout);
	layout_unref(process->layout);
	*process = (struct process){ layout, ++maps->n_runs };
	return process;
}

static enum dso_kind kind_of(const struct record_mmap *map)
{
	/* That of a 32-bit process is another, of which there is no copy to read. */
	if (text_equal(map->path, "[vdso]"))
		return map->start > UINT32_MAX ? DSO_VDSO : DSO_ANONYMOUS;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous_prefixes); i++)
		if (text_after(map->path, anonymous_prefixes[i]))
			return map->executable && *map->path == '/' ? DSO_JIT : DSO_ANONYMOUS;
	return DSO_FILE;
}

static int insert(struct maps *maps, struct layout **layout, const struct record *record,
                  enum dso_kind kind)
{
	const struct record_mmap *map = &record->mmap;
	struct dso file = { .kind = kind, .path = map->path, .pid = record->pid };
	struct map mapping = { .start = map->start, .shared = map->shared };
	char jit_path[32];

	if (kind == DSO_JIT) {
		snprintf(jit_path, sizeof(jit_path), "/tmp/perf-%" PRIu32 ".map", record->pid);
		file.path = jit_path;
	} else {
		file.build_id = map->build_id;
		file.major = map->major;
		file.minor = map->minor;
		file.inode = map->inode;
		file.generation = map->generation;
		file.has_code = map->executable;
	}
	if (__builtin_add_overflow(map->start, map->length, &mapping.end))
		mapping.end = UINT64_MAX;
	/* What the kernel gives as the offset of the vDSO has changed over the years. */
	if (kind != DSO_VDSO)
		mapping.offset = kind == DSO_FILE ? map->offset : map->start;
	mapping.file = keep_file(
		maps, file,
		strlen(file.path) - (text_ends_with(file.path, DELETED) ? strlen(DELETED) : 0));
	return mapping.file ? layout_insert(layout, &mapping) : -ENOMEM;
}

static int add_kernel_mapping(struct maps *maps, const struct record *record)
{
	const struct record_mmap *map = &record->mmap;
	const char *anchor = text_after(map->path, KERNEL_PATH);
	struct dso *kernel = maps->files[0];

	if (!anchor)
		return *map->path == '/' || *map->path == '['
		               ? insert(maps, &maps->kernel_layout, record, DSO_MODULE)
		               : 0;
	maps->kernel_text_start = map->start;
	maps->kernel_text_end = map->start + map->length;
	kernel->build_id = map->build_id;
	kernel->anchor_address = map->offset;
	kernel->anchor = string_pool_intern(&maps->names, anchor, strlen(anchor));
	return kernel->anchor ? 0 : -ENOMEM;
}

static int add_mapping(struct maps *maps, const struct record *record)
{
	const enum cpumode mode = record_cpumode(record);

	if (mode == CPUMODE_GUEST)
		return 0;
	if (mode == CPUMODE_KERNEL)
		return add_kernel_mapping(maps, record);

	struct process *process = find_process(maps, record->pid);

	if (!process)
		process = start_process(maps, record->pid, NULL);
	return process ? insert(maps, &process->layout, record, kind_of(&record->mmap)) : -ENOMEM;
}

static int add_ksymbol(struct maps *maps, const struct record *record)
{
	const uint64_t start = record->ksymbol.start;
	const struct dso file = { .kind = DSO_KSYMBOL, .path = record->ksymbol.name };
	const struct map mapping = {
		.start = start,
		.end = start + record->ksymbol.length,
		.offset = start,
		.file = record->ksymbol.removed ? maps->kernel_image.file
		                                : keep_file(maps, file, strlen(file.path)),
	};

	return mapping.file ? layout_insert(&maps->kernel_layout, &mapping) : -ENOMEM;
}

static int set_comm(struct maps *maps, uint32_t tid, const char *comm)
{
	if (comm)
		return id_map_put(&maps->comms, tid, (void *)comm);
	id_map_remove(&maps->comms, tid);
	return 0;
}

static int take_comm(struct maps *maps, const struct record *record)
{
	const char *comm = string_pool_intern(&maps->names, record->comm, strlen(record->comm));

	if (!comm || ((record->misc & PERF_RECORD_MISC_COMM_EXEC) &&
	              !start_process(maps, record->pid, NULL)))
		return -ENOMEM;
	return set_comm(maps, record->tid, comm);
}

static int take_fork(struct maps *maps, const struct record *record)
{
	/* perf marks the forks that it makes up for tasks that were there before it. */
	const bool is_made_up = record->misc & PERF_RECORD_MISC_FORK_EXEC;
	const struct process *parent = is_made_up ? NULL : find_process(maps, record->parent.pid);

	if (record->pid == record->tid && record->pid != record->parent.pid &&
	    !start_process(maps, record->pid, parent ? parent->layout : NULL))
		return -ENOMEM;
	if (is_made_up)
		return 0;
	return set_comm(maps, record->tid, maps_comm(maps, record->parent.tid));
}

int maps_update(struct maps *maps, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return add_mapping(maps, record);
	case PERF_RECORD_KSYMBOL:
		return add_ksymbol(maps, record);
	case PERF_RECORD_COMM:
		return take_comm(maps, record);
	case PERF_RECORD_FORK:
		return take_fork(maps, record);
	default:
		return 0;
	}
}

/* A program that was replaced meanwhile has one path, and a build-id for that fits only one file.
 */
static bool has_several_inodes(const struct maps *maps, const char *path)
{
	const struct dso *seen = NULL;

	for (size_t i = 0; i < maps->n_files; i++) {
		const struct dso *file = maps->files[i];

		if (file->path != path || file->inode == 0)
			continue;
		if (seen && (seen->inode != file->inode || generations_differ(seen, file)))
			return true;
		seen = file;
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
			string_pool_find(&maps->names, is_image ? KERNEL_PATH : entry->path);

		if (!path || has_several_inodes(maps, path))
			continue;
		for (size_t j = 0; j < maps->n_files; j++)
			if (maps->files[j]->path == path && maps->files[j]->build_id.size == 0)
				maps->files[j]->build_id = entry->build_id;
	}
}

/* On s390 the kernel has an address space of its own, and low addresses. */
static bool is_kernel_address(const struct maps *maps, uint64_t address)
{
	return address > INT64_MAX ||
	       (maps->kernel_text_start > 0 && address >= maps->kernel_text_start &&
	        address < maps->kernel_text_end);
}

const struct map *maps_find(struct maps *maps, uint32_t pid, uint64_t address, enum cpumode mode)
{
	const struct map *mapping = NULL;

	if (mode == CPUMODE_GUEST)
		return NULL;
	if (mode != CPUMODE_KERNEL) {
		const struct process *process = find_process(maps, pid);

		mapping = layout_find(process ? process->layout : NULL, address);
	}
	if (!mapping && mode != CPUMODE_USER)
		mapping = layout_find(maps->kernel_layout, address);
	if (mapping || mode == CPUMODE_USER)
		return mapping;
	return mode == CPUMODE_KERNEL || is_kernel_address(maps, address) ? &maps->kernel_image
	                                                                  : NULL;
}

const char *maps_comm(const struct maps *maps, uint32_t tid)
{
	return id_map_get(&maps->comms, tid);
}

uint32_t maps_exec_id(struct maps *maps, uint32_t pid)
{
	const struct process *process = find_process(maps, pid);

	return process ? process->run : 0;
}

const struct dso *maps_dso(const struct maps *maps, size_t index)
{
	return index < maps->n_files ? maps->files[index] : NULL;
}
