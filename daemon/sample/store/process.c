#include "daemon/sample/store/process.h"

#include "daemon/sample/protocol/proc-maps.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/sample/dso.h"

enum {
	/*
	 * Allocators map the same ranges over and over. This many of the newest mappings are
	 * checked for repeats.
	 */
	RECENT_VMAS = 16,
	/* Most processes never have more mappings than this, and are not checked for repeats. */
	FEW_VMAS = 64,
	/* A program's first mappings tend to last, so this many are never dropped for room. */
	LASTING_VMAS = 512,
	/* The allocator's header, and the slot in a process's array. */
	VMA_OVERHEAD = 4 * sizeof(void *),
	THREAD_NAME_BYTES = 2 * sizeof(struct id_map_entry) + 2 * (size_t)PROCESS_NAME_SIZE
};

struct process *process_new(uint32_t pid)
{
	struct process *process = malloc(sizeof(*process));

	if (process)
		*process = (struct process){ .pid = pid, .tid = pid, .bytes = sizeof(*process) };
	return process;
}

void vma_unref(struct vma *vma)
{
	if (--vma->references > 0)
		return;
	dso_version_unref(vma->dso);
	dso_version_unref(vma->table_dso);
	free(vma);
}

void process_free(struct process *process)
{
	if (!process)
		return;
	for (size_t i = 0; i < process->n_vmas; i++)
		vma_unref(process->vmas[i]);
	free(process->vmas);
	for (size_t i = 0; i < id_map_count(&process->thread_names); i++)
		free(id_map_at(&process->thread_names, i));
	id_map_deinit(&process->thread_names);
	symbol_entry_unref(process->perf_map.entry);
	free(process);
}

/* Leaves NULL in the array, which compact_vmas() removes. */
static void drop_vma(struct process *process, size_t index)
{
	process->bytes -= process->vmas[index]->bytes;
	vma_unref(TAKE(process->vmas[index]));
}

static void compact_vmas(struct process *process, size_t first)
{
	size_t kept = first;

	for (size_t i = first; i < process->n_vmas; i++)
		if (process->vmas[i])
			process->vmas[kept++] = process->vmas[i];
	process->n_vmas = kept;
}

/*
 * Drops a quarter of the mappings: anonymous data first, then data from files, then anonymous code,
 * and code from files last.
 */
static void make_room(struct process *process)
{
	size_t wanted = PROCESS_VMAS_MAX / 4;

	for (int priority = 0; wanted > 0; priority++) {
		for (size_t i = LASTING_VMAS; wanted > 0 && i < process->n_vmas; i++) {
			const struct vma *vma = process->vmas[i];

			if (!vma || 2 * vma->executable + (vma->inode != 0) > priority)
				continue;
			drop_vma(process, i);
			wanted--;
		}
	}
	compact_vmas(process, LASTING_VMAS);
}

/* Takes a reference of its own. */
static int append_vma(struct process *process, struct vma *vma)
{
	if (process->n_vmas == PROCESS_VMAS_MAX)
		make_room(process);

	struct vma **slot = ARRAY_APPEND(process->vmas, process->n_vmas);

	if (!slot)
		return -ENOMEM;
	*slot = vma;
	vma->references++;
	process->bytes += vma->bytes;
	if (vma->executable)
		process->needs_fetch = true;
	if (vma->is_jit || vma->may_be_jit)
		process->has_jit = true;
	return 0;
}

int process_inherit(struct process *process, const struct process *parent, uint32_t parent_tid)
{
	const char *name = process_thread_name(parent, parent_tid);
	int r = 0;

	process_name_thread(process, process->pid, name ? name : parent->name);
	for (size_t i = 0; r >= 0 && i < parent->n_vmas; i++)
		r = append_vma(process, parent->vmas[i]);
	process->complete = parent->complete && r >= 0;
	process->perf_map.origin = parent->perf_map.origin;
	if (process->perf_map.origin.pid == 0)
		process->perf_map.origin =
			(struct perf_map_origin){ parent->pid, parent->started_ns };
	return r;
}

static int add_vma(struct process *process, const struct record_mmap *map, uint64_t time_ns,
                   bool from_proc)
{
	const size_t size = strlen(map->path) + 1;
	_cleanup_free_ struct vma *vma = malloc(sizeof(*vma) + size);

	if (!vma)
		return -ENOMEM;
	*vma = (struct vma){
		.bytes = (uint32_t)(sizeof(*vma) + size + VMA_OVERHEAD),
		.start = map->start,
		.length = map->length,
		.offset = map->offset,
		.time_ns = time_ns,
		.inode = map->inode,
		.major = map->major,
		.minor = map->minor,
		.generation = (uint32_t)map->generation,
		.failure = -ENOENT,
		.executable = map->executable,
		.shared = map->shared,
		.is_jit = dso_kind_of(map) == DSO_JIT,
		.may_be_jit = dso_may_be_jit(map),
		.from_proc = from_proc,
	};
	memcpy(vma->path, map->path, size);

	const int r = append_vma(process, vma);

	if (r >= 0)
		vma = NULL;
	return r;
}

static bool range_contains(uint64_t start, uint64_t length, uint64_t inner_start,
                           uint64_t inner_length)
{
	return inner_start >= start && inner_length <= length &&
	       inner_start - start <= length - inner_length;
}

static bool overlaps(const struct vma *vma, uint64_t start, uint64_t length)
{
	return vma->start < start + length && start < vma->start + vma->length;
}

/* The mappings from /proc come first in the array, sorted by address. */
static size_t count_proc_vmas_below(const struct process *process, uint64_t address)
{
	size_t low = 0;

	for (size_t high = process->n_vmas; low < high;) {
		const size_t middle = (low + high) / 2;
		const struct vma *vma = process->vmas[middle];

		if (vma->from_proc && vma->start + vma->length <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* [heap] and [stack] are kept: they get a record whenever they grow, but stay the same. */
void process_drop_proc_range(struct process *process, uint64_t start, uint64_t length)
{
	const size_t first = count_proc_vmas_below(process, start);
	bool has_holes = false;

	for (size_t i = first; i < process->n_vmas; i++) {
		const struct vma *vma = process->vmas[i];

		if (!vma->from_proc || !overlaps(vma, start, length))
			break;
		if (vma->path[0] == '[')
			continue;
		drop_vma(process, i);
		has_holes = true;
	}
	if (has_holes)
		compact_vmas(process, first);
}

/* Whether an anonymous mapping adds nothing to the newest of the recent ones that it overlaps. */
static bool is_repeat(const struct process *process, size_t first, const struct record_mmap *map)
{
	for (size_t i = process->n_vmas; map->inode == 0 && i-- > first;) {
		const struct vma *old = process->vmas[i];

		if (overlaps(old, map->start, map->length))
			return range_contains(old->start, old->length, map->start, map->length) &&
			       !old->from_proc && old->executable == map->executable &&
			       text_equal(old->path, map->path);
	}
	return false;
}

int process_add_mmap(struct process *process, const struct record_mmap *map, uint64_t time_ns)
{
	/* The parent may have other code at the same address, so its map no longer applies. */
	if ((map->executable && dso_kind_of(map) == DSO_JIT) || dso_may_be_jit(map))
		process->perf_map.origin = (struct perf_map_origin){};
	if (time_ns < process->read_ns)
		process_drop_proc_range(process, map->start, map->length);
	if (process->n_vmas < FEW_VMAS)
		return add_vma(process, map, time_ns, false);

	const size_t first = process->n_vmas - RECENT_VMAS;

	if (is_repeat(process, first, map))
		return 0;

	/* A mapping that is replaced before the process is sampled again will never be needed. */
	for (size_t i = first; i < process->n_vmas; i++) {
		const struct vma *old = process->vmas[i];

		if (!old->from_proc && process->sampled_ns < old->time_ns &&
		    range_contains(map->start, map->length, old->start, old->length))
			drop_vma(process, i);
	}
	compact_vmas(process, first);
	return add_vma(process, map, time_ns, false);
}

/*
 * Whether the second of three mappings is a file's code that was copied into other memory at the
 * same address, as for huge pages: it exactly fills a gap in a mapping of that file.
 */
static bool is_moved_text(const struct vma *below, const struct vma *middle,
                          const struct record_mmap *above)
{
	return middle->is_jit && !below->is_jit && !below->shared && below->inode != 0 &&
	       below->inode == above->inode && text_equal(below->path, above->path) &&
	       below->start + below->length == middle->start &&
	       middle->start + middle->length == above->start &&
	       below->start - below->offset == above->start - above->offset;
}

/* Adds the next line of /proc/PID/maps. Moved code before it becomes a mapping of its file. */
static int add_proc_vma(struct process *process, const struct record_mmap *map, uint64_t time_ns)
{
	const size_t count = process->n_vmas;

	if (count >= 2 && is_moved_text(process->vmas[count - 2], process->vmas[count - 1], map)) {
		struct record_mmap text = *map;

		text.start = process->vmas[count - 1]->start;
		text.length = process->vmas[count - 1]->length;
		text.offset -= text.length;
		text.executable = true;
		drop_vma(process, count - 1);
		compact_vmas(process, count - 1);
		if (add_vma(process, &text, time_ns, true) < 0)
			return -ENOMEM;
	}
	return add_vma(process, map, time_ns, true);
}

int process_set_proc_maps(struct process *process, char *lines, uint64_t time_ns)
{
	process_drop_proc_maps(process);

	_cleanup_free_ struct vma **later = TAKE(process->vmas);
	const size_t n_later = process->n_vmas;
	struct record_mmap map;
	int r = 0;

	process->n_vmas = 0;
	process->read_ns = time_ns;
	while (r >= 0 && proc_maps_next(&lines, &map))
		r = add_proc_vma(process, &map, time_ns);

	for (size_t i = 0; i < n_later; i++)
		if (later[i]->time_ns < time_ns)
			process_drop_proc_range(process, later[i]->start, later[i]->length);
	for (size_t i = 0; i < n_later; i++) {
		if (r >= 0)
			r = append_vma(process, later[i]);
		process->bytes -= later[i]->bytes;
		vma_unref(later[i]);
	}
	return r;
}

void process_drop_proc_maps(struct process *process)
{
	for (size_t i = 0; i < process->n_vmas; i++)
		if (process->vmas[i]->from_proc)
			drop_vma(process, i);
	compact_vmas(process, 0);
}

void process_name_thread(struct process *process, uint32_t tid, const char *name)
{
	struct id_map *names = &process->thread_names;

	if (tid == process->pid) {
		snprintf(process->name, sizeof(process->name), "%s", name ? name : "");
		return;
	}

	_cleanup_free_ char *old = id_map_get(names, tid);
	_cleanup_free_ char *copy = name ? strndup(name, PROCESS_NAME_SIZE - 1) : NULL;

	id_map_remove(names, tid);
	if (old)
		process->bytes -= THREAD_NAME_BYTES;
	if (copy && id_map_count(names) < PROCESS_THREAD_NAMES_MAX &&
	    id_map_put(names, tid, copy) == 0) {
		process->bytes += THREAD_NAME_BYTES;
		copy = NULL;
	}
}

const char *process_thread_name(const struct process *process, uint32_t tid)
{
	return id_map_get(&process->thread_names, tid);
}
