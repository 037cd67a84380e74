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

struct spaces {
	struct id_map processes;
	struct id_map comms;
	uint32_t n_runs;
	/* Nearly every look-up is for the same process as the one before. */
	struct process *recent;
	uint32_t recent_pid;

	struct string_pool names;
	/* By the kept copy of a struct identity. */
	struct id_map files_by_identity;
	struct mapped_file **files;
	size_t n_files;

	/* Modules and what the kernel generates. Every other kernel address is the image's. */
	struct layout *kernel_layout;
	struct mapping kernel_image;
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

static bool generations_differ(const struct mapped_file *a, const struct mapped_file *b)
{
	return a->generation != 0 && b->generation != 0 && a->generation != b->generation;
}

/* 0 without memory. */
static uintptr_t key_of(struct spaces *spaces, const struct mapped_file *file, uint64_t generation)
{
	struct identity identity = { (uintptr_t)file->path, file->inode, generation, file->major,
		                     file->minor,           file->kind,  {} };

	memcpy(identity.build_id, file->build_id.bytes, sizeof(identity.build_id));
	return (uintptr_t)string_pool_intern(&spaces->names, &identity, sizeof(identity));
}

static const struct mapped_file *keep_file(struct spaces *spaces, struct mapped_file file,
                                           size_t path_length)
{
	file.path = string_pool_intern(&spaces->names, file.path, path_length);

	/* What perf read from /proc has no generation, and is the same file as the first that has.
	 */
	uintptr_t key = key_of(spaces, &file, 0);
	struct mapped_file *kept = id_map_get(&spaces->files_by_identity, key);

	if (kept && generations_differ(kept, &file)) {
		key = key_of(spaces, &file, file.generation);
		kept = id_map_get(&spaces->files_by_identity, key);
	}
	if (kept) {
		kept->generation = MAX(kept->generation, file.generation);
		kept->has_code |= file.has_code;
	}
	if (kept || !file.path || key == 0)
		return kept;
	kept = malloc(sizeof(*kept));

	struct mapped_file **slot = kept ? ARRAY_APPEND(spaces->files, spaces->n_files) : NULL;

	if (!slot) {
		free(kept);
		return NULL;
	}
	*slot = kept;
	*kept = file;
	kept->index = (uint32_t)(spaces->n_files - 1);
	if (file.kind == MAPPED_KERNEL || file.kind == MAPPED_MODULE)
		kept->kernel = spaces->files[0];
	return id_map_put(&spaces->files_by_identity, key, kept) < 0 ? NULL : kept;
}

int spaces_new(struct spaces **ret)
{
	_cleanup_(spaces_freep) struct spaces *spaces = calloc(1, sizeof(*spaces));
	const struct mapped_file kernel = { .kind = MAPPED_KERNEL, .path = KERNEL_PATH };

	if (!spaces)
		return -ENOMEM;
	spaces->kernel_image.end = UINT64_MAX;
	spaces->kernel_image.file = keep_file(spaces, kernel, strlen(kernel.path));
	if (!spaces->kernel_image.file)
		return -ENOMEM;
	*ret = TAKE(spaces);
	return 0;
}

void spaces_free(struct spaces *spaces)
{
	if (!spaces)
		return;
	for (size_t i = 0; i < id_map_count(&spaces->processes); i++) {
		struct process *process = id_map_at(&spaces->processes, i);

		layout_unref(process->layout);
		free(process);
	}
	for (size_t i = 0; i < spaces->n_files; i++)
		free(spaces->files[i]);
	free(spaces->files);
	layout_unref(spaces->kernel_layout);
	id_map_deinit(&spaces->processes);
	id_map_deinit(&spaces->comms);
	id_map_deinit(&spaces->files_by_identity);
	string_pool_deinit(&spaces->names);
	free(spaces);
}

static struct process *find_process(struct spaces *spaces, uint32_t pid)
{
	if (!spaces->recent || spaces->recent_pid != pid) {
		spaces->recent = id_map_get(&spaces->processes, pid);
		spaces->recent_pid = pid;
	}
	return spaces->recent;
}

/* Whatever had the PID before is gone. */
static struct process *start_process(struct spaces *spaces, uint32_t pid, struct layout *layout)
{
	struct process *process = find_process(spaces, pid);

	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || id_map_put(&spaces->processes, pid, process) < 0) {
			free(process);
			return NULL;
		}
	}
	layout_ref(layout);
	layout_unref(process->layout);
	*process = (struct process){ layout, ++spaces->n_runs };
	return process;
}

static enum mapped_kind kind_of(const struct record_mmap *map)
{
	/* That of a 32-bit process is another, of which there is no copy to read. */
	if (text_equal(map->path, "[vdso]"))
		return map->start > UINT32_MAX ? MAPPED_VDSO : MAPPED_ANONYMOUS;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous_prefixes); i++)
		if (text_after(map->path, anonymous_prefixes[i]))
			return map->executable && *map->path == '/' ? MAPPED_JIT : MAPPED_ANONYMOUS;
	return MAPPED_FILE;
}

static int insert(struct spaces *spaces, struct layout **layout, const struct record *record,
                  enum mapped_kind kind)
{
	const struct record_mmap *map = &record->mmap;
	struct mapped_file file = { .kind = kind, .path = map->path, .pid = record->pid };
	struct mapping mapping = { .start = map->start, .shared = map->shared };
	char jit_path[32];

	if (kind == MAPPED_JIT) {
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
	if (kind != MAPPED_VDSO)
		mapping.offset = kind == MAPPED_FILE ? map->offset : map->start;
	mapping.file = keep_file(
		spaces, file,
		strlen(file.path) - (text_ends_with(file.path, DELETED) ? strlen(DELETED) : 0));
	return mapping.file ? layout_insert(layout, &mapping) : -ENOMEM;
}

static int add_kernel_mapping(struct spaces *spaces, const struct record *record)
{
	const struct record_mmap *map = &record->mmap;
	const char *anchor = text_after(map->path, KERNEL_PATH);
	struct mapped_file *kernel = spaces->files[0];

	if (!anchor)
		return *map->path == '/' || *map->path == '['
		               ? insert(spaces, &spaces->kernel_layout, record, MAPPED_MODULE)
		               : 0;
	spaces->kernel_text_start = map->start;
	spaces->kernel_text_end = map->start + map->length;
	kernel->build_id = map->build_id;
	kernel->anchor_address = map->offset;
	kernel->anchor = string_pool_intern(&spaces->names, anchor, strlen(anchor));
	return kernel->anchor ? 0 : -ENOMEM;
}

static int add_mapping(struct spaces *spaces, const struct record *record)
{
	const enum address_mode mode = record_mode(record);

	if (mode == ADDRESS_FOREIGN)
		return 0;
	if (mode == ADDRESS_KERNEL)
		return add_kernel_mapping(spaces, record);

	struct process *process = find_process(spaces, record->pid);

	if (!process)
		process = start_process(spaces, record->pid, NULL);
	return process ? insert(spaces, &process->layout, record, kind_of(&record->mmap)) : -ENOMEM;
}

static int add_ksymbol(struct spaces *spaces, const struct record *record)
{
	const uint64_t start = record->ksymbol.start;
	const struct mapped_file file = { .kind = MAPPED_KSYMBOL, .path = record->ksymbol.name };
	const struct mapping mapping = {
		.start = start,
		.end = start + record->ksymbol.length,
		.offset = start,
		.file = record->ksymbol.removed ? spaces->kernel_image.file
		                                : keep_file(spaces, file, strlen(file.path)),
	};

	return mapping.file ? layout_insert(&spaces->kernel_layout, &mapping) : -ENOMEM;
}

static int set_comm(struct spaces *spaces, uint32_t tid, const char *comm)
{
	if (comm)
		return id_map_put(&spaces->comms, tid, (void *)comm);
	id_map_remove(&spaces->comms, tid);
	return 0;
}

static int take_comm(struct spaces *spaces, const struct record *record)
{
	const char *comm = string_pool_intern(&spaces->names, record->comm, strlen(record->comm));

	if (!comm || ((record->misc & PERF_RECORD_MISC_COMM_EXEC) &&
	              !start_process(spaces, record->pid, NULL)))
		return -ENOMEM;
	return set_comm(spaces, record->tid, comm);
}

static int take_fork(struct spaces *spaces, const struct record *record)
{
	/* perf marks the forks that it makes up for tasks that were there before it. */
	const bool is_made_up = record->misc & PERF_RECORD_MISC_FORK_EXEC;
	const struct process *parent = is_made_up ? NULL : find_process(spaces, record->parent.pid);

	if (record->pid == record->tid && record->pid != record->parent.pid &&
	    !start_process(spaces, record->pid, parent ? parent->layout : NULL))
		return -ENOMEM;
	if (is_made_up)
		return 0;
	return set_comm(spaces, record->tid, spaces_comm(spaces, record->parent.tid));
}

int spaces_update(struct spaces *spaces, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return add_mapping(spaces, record);
	case PERF_RECORD_KSYMBOL:
		return add_ksymbol(spaces, record);
	case PERF_RECORD_COMM:
		return take_comm(spaces, record);
	case PERF_RECORD_FORK:
		return take_fork(spaces, record);
	default:
		return 0;
	}
}

/* A program that was replaced meanwhile has one path, and a build-id for that fits only one file.
 */
static bool has_several_inodes(const struct spaces *spaces, const char *path)
{
	const struct mapped_file *seen = NULL;

	for (size_t i = 0; i < spaces->n_files; i++) {
		const struct mapped_file *file = spaces->files[i];

		if (file->path != path || file->inode == 0)
			continue;
		if (seen && (seen->inode != file->inode || generations_differ(seen, file)))
			return true;
		seen = file;
	}
	return false;
}

void spaces_take_build_ids(struct spaces *spaces, const struct record_source *source)
{
	for (size_t i = 0; i < source->n_build_ids; i++) {
		const struct source_build_id *entry = &source->build_ids[i];
		/* perf names the kernel by its vmlinux, if it found one. */
		const bool is_image = entry->is_kernel && strstr(entry->path, "vmlinux");
		const char *path =
			string_pool_find(&spaces->names, is_image ? KERNEL_PATH : entry->path);

		if (!path || has_several_inodes(spaces, path))
			continue;
		for (size_t j = 0; j < spaces->n_files; j++)
			if (spaces->files[j]->path == path && spaces->files[j]->build_id.size == 0)
				spaces->files[j]->build_id = entry->build_id;
	}
}

/* On s390 the kernel has an address space of its own, and low addresses. */
static bool is_kernel_address(const struct spaces *spaces, uint64_t address)
{
	return address > INT64_MAX ||
	       (spaces->kernel_text_start > 0 && address >= spaces->kernel_text_start &&
	        address < spaces->kernel_text_end);
}

const struct mapping *spaces_find(struct spaces *spaces, uint32_t pid, uint64_t address,
                                  enum address_mode mode)
{
	const struct mapping *mapping = NULL;

	if (mode == ADDRESS_FOREIGN)
		return NULL;
	if (mode != ADDRESS_KERNEL) {
		const struct process *process = find_process(spaces, pid);

		mapping = layout_find(process ? process->layout : NULL, address);
	}
	if (!mapping && mode != ADDRESS_USER)
		mapping = layout_find(spaces->kernel_layout, address);
	if (mapping || mode == ADDRESS_USER)
		return mapping;
	return mode == ADDRESS_KERNEL || is_kernel_address(spaces, address) ? &spaces->kernel_image
	                                                                    : NULL;
}

const char *spaces_comm(const struct spaces *spaces, uint32_t tid)
{
	return id_map_get(&spaces->comms, tid);
}

uint32_t spaces_run(struct spaces *spaces, uint32_t pid)
{
	const struct process *process = find_process(spaces, pid);

	return process ? process->run : 0;
}

const struct mapped_file *spaces_file(const struct spaces *spaces, size_t index)
{
	return index < spaces->n_files ? spaces->files[index] : NULL;
}
