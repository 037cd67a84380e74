#include "daemon/sample/store/process.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

enum {
	/* An allocator maps the same few ranges over and over. This is how far back to look. */
	RECENT_REGIONS = 16,
	/* Most processes are short and never have more, so until then the look is not worth it. */
	FEW_REGIONS = 64,
	/* A program's first mappings tend to be those that last. */
	LASTING_REGIONS = 512,
	/* The allocator's header, and the slot in a process's array. */
	REGION_OVERHEAD = 4 * sizeof(void *),
	THREAD_NAME_BYTES = 2 * sizeof(struct id_map_entry) + 2 * (size_t)PROCESS_NAME_SIZE
};

struct process *process_new(uint32_t pid)
{
	struct process *process = malloc(sizeof(*process));

	if (process)
		*process = (struct process){ .pid = pid, .tid = pid, .bytes = sizeof(*process) };
	return process;
}

void region_unref(struct region *region)
{
	if (--region->references > 0)
		return;
	binary_unref(region->binary);
	free(region);
}

void process_free(struct process *process)
{
	if (!process)
		return;
	for (size_t i = 0; i < process->n_regions; i++)
		region_unref(process->regions[i]);
	free(process->regions);
	for (size_t i = 0; i < id_map_count(&process->thread_names); i++)
		free(id_map_at(&process->thread_names, i));
	id_map_deinit(&process->thread_names);
	symbol_entry_unref(process->perf_map.entry);
	free(process);
}

/* Leaves a hole, which close_up() removes. */
static void drop(struct process *process, size_t index)
{
	process->bytes -= process->regions[index]->bytes;
	region_unref(TAKE(process->regions[index]));
}

static void close_up(struct process *process, size_t first)
{
	size_t kept = first;

	for (size_t i = first; i < process->n_regions; i++)
		if (process->regions[i])
			process->regions[kept++] = process->regions[i];
	process->n_regions = kept;
}

/* Anonymous data goes first, and code from files last. */
static void make_room(struct process *process)
{
	size_t wanted = PROCESS_REGIONS_MAX / 4;

	for (int worth = 0; wanted > 0; worth++) {
		for (size_t i = LASTING_REGIONS; wanted > 0 && i < process->n_regions; i++) {
			const struct region *region = process->regions[i];

			if (!region || 2 * region->executable + (region->inode != 0) > worth)
				continue;
			drop(process, i);
			wanted--;
		}
	}
	close_up(process, LASTING_REGIONS);
}

/* Takes a reference of its own. */
static int append(struct process *process, struct region *region)
{
	if (process->n_regions == PROCESS_REGIONS_MAX)
		make_room(process);

	struct region **slot = ARRAY_APPEND(process->regions, process->n_regions);

	if (!slot)
		return -ENOMEM;
	*slot = region;
	region->references++;
	process->bytes += region->bytes;
	process->has_jit |= region->executable && region->inode == 0 && region->path[0] == '/';
	process->uninspected |= region->executable;
	return 0;
}

int process_inherit(struct process *process, const struct process *parent, uint32_t parent_tid)
{
	const char *name = process_thread_name(parent, parent_tid);
	int r = 0;

	process_name_thread(process, process->pid, name ? name : parent->name);
	for (size_t i = 0; r >= 0 && i < parent->n_regions; i++)
		r = append(process, parent->regions[i]);
	process->complete = parent->complete && r >= 0;
	return r;
}

static int add(struct process *process, const struct record_mmap *map, uint64_t time_ns,
               bool from_proc)
{
	const size_t size = strlen(map->path) + 1;
	_cleanup_free_ struct region *region = malloc(sizeof(*region) + size);

	if (!region)
		return -ENOMEM;
	*region = (struct region){
		.bytes = (uint32_t)(sizeof(*region) + size + REGION_OVERHEAD),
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
		.from_proc = from_proc,
	};
	memcpy(region->path, map->path, size);

	const int r = append(process, region);

	if (r >= 0)
		region = NULL;
	return r;
}

static bool covers(uint64_t start, uint64_t length, uint64_t inner_start, uint64_t inner_length)
{
	return inner_start >= start && inner_length <= length &&
	       inner_start - start <= length - inner_length;
}

static bool overlaps(const struct region *region, uint64_t start, uint64_t length)
{
	return region->start < start + length && start < region->start + region->length;
}

/* Those from /proc come first, in the order of their addresses. */
static size_t count_earlier_below(const struct process *process, uint64_t address)
{
	size_t low = 0;

	for (size_t high = process->n_regions; low < high;) {
		const size_t middle = (low + high) / 2;
		const struct region *region = process->regions[middle];

		if (region->from_proc && region->start + region->length <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The heap and the stack are announced anew each time that they grow, and stay what they are. */
void process_doubt_earlier(struct process *process, uint64_t start, uint64_t length)
{
	const size_t first = count_earlier_below(process, start);
	bool has_holes = false;

	for (size_t i = first; i < process->n_regions; i++) {
		const struct region *region = process->regions[i];

		if (!region->from_proc || !overlaps(region, start, length))
			break;
		if (region->path[0] == '[')
			continue;
		drop(process, i);
		has_holes = true;
	}
	if (has_holes)
		close_up(process, first);
}

/* Whether the newest of the recent mappings that it touches already says all that it does. */
static bool is_repeat(const struct process *process, size_t first, const struct record_mmap *map)
{
	for (size_t i = process->n_regions; map->inode == 0 && i-- > first;) {
		const struct region *old = process->regions[i];

		if (overlaps(old, map->start, map->length))
			return covers(old->start, old->length, map->start, map->length) &&
			       !old->from_proc && old->executable == map->executable &&
			       text_equal(old->path, map->path);
	}
	return false;
}

int process_map(struct process *process, const struct record_mmap *map, uint64_t time_ns)
{
	if (time_ns < process->read_ns)
		process_doubt_earlier(process, map->start, map->length);
	if (process->n_regions < FEW_REGIONS)
		return add(process, map, time_ns, false);

	const size_t first = process->n_regions - RECENT_REGIONS;

	if (is_repeat(process, first, map))
		return 0;

	/* What is replaced before any sample was taken will never be asked for. */
	for (size_t i = first; i < process->n_regions; i++) {
		const struct region *old = process->regions[i];

		if (!old->from_proc && process->sampled_ns < old->time_ns &&
		    covers(map->start, map->length, old->start, old->length))
			drop(process, i);
	}
	close_up(process, first);
	return add(process, map, time_ns, false);
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
bool process_parse_mapping(char *line, struct record_mmap *ret)
{
	static const struct {
		const char *separator;
		uint32_t base;
	} fields[] = { { "-", 16 }, { " ", 16 }, { " ", 0 }, { " ", 16 },
		       { ":", 16 }, { " ", 16 }, { " ", 10 } };
	uint64_t numbers[ARRAY_SIZE(fields)] = {};
	const char *permissions = "";

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const char *field = strsep(&line, fields[i].separator);

		if (!field ||
		    (fields[i].base && text_to_u64(field, fields[i].base, &numbers[i]) < 0))
			return false;
		if (fields[i].base == 0)
			permissions = field;
	}

	const char *path = line ? line + strspn(line, " ") : "";

	*ret = (struct record_mmap){
		.start = numbers[0],
		.length = numbers[1] - numbers[0],
		.offset = numbers[3],
		.major = (uint32_t)numbers[4],
		.minor = (uint32_t)numbers[5],
		.inode = numbers[6],
		.executable = strchr(permissions, 'x'),
		.shared = strchr(permissions, 's'),
		/* As the kernel's records name it. */
		.path = *path != '\0' ? path : "//anon",
	};
	return true;
}

int process_map_earlier(struct process *process, char *lines, uint64_t time_ns)
{
	process_forget_earlier(process);

	_cleanup_free_ struct region **later = TAKE(process->regions);
	const size_t n_later = process->n_regions;
	struct record_mmap map;
	int r = 0;

	process->n_regions = 0;
	process->read_ns = time_ns;
	while (lines && r >= 0)
		if (process_parse_mapping(strsep(&lines, "\n"), &map))
			r = add(process, &map, time_ns, true);

	for (size_t i = 0; i < n_later; i++)
		if (later[i]->time_ns < time_ns)
			process_doubt_earlier(process, later[i]->start, later[i]->length);
	for (size_t i = 0; i < n_later; i++) {
		if (r >= 0)
			r = append(process, later[i]);
		process->bytes -= later[i]->bytes;
		region_unref(later[i]);
	}
	return r;
}

void process_forget_earlier(struct process *process)
{
	for (size_t i = 0; i < process->n_regions; i++)
		if (process->regions[i]->from_proc)
			drop(process, i);
	close_up(process, 0);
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
