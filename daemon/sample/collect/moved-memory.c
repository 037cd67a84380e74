#include "daemon/sample/collect/moved-memory.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"

#define MOVED_MEMORY_PATH "[file or moved memory]"

struct moved_memory_job {
	struct read_job job;
	struct processes *processes;
	struct process *process;
};

/* end is not part of it. */
struct range {
	uint64_t start;
	uint64_t end;
};

static bool is_data_file(const struct region *region)
{
	return region->inode != 0 && !region->executable;
}

/* Lays a mapping over part of the file's, from the same time on. */
static int cover(struct process *process, size_t file_index, struct range range)
{
	const struct region *file = process->regions[file_index];
	const size_t size = sizeof(struct region) + sizeof(MOVED_MEMORY_PATH);
	_cleanup_free_ struct region *region = malloc(size);

	if (!region || !ARRAY_APPEND(process->regions, process->n_regions))
		return -ENOMEM;
	*region = (struct region){
		.references = 1,
		.start = range.start,
		.length = range.end - range.start,
		.time_ns = file->time_ns,
		.from_proc = file->from_proc,
	};
	memcpy(region->path, MOVED_MEMORY_PATH, sizeof(MOVED_MEMORY_PATH));
	memmove(process->regions + file_index + 2, process->regions + file_index + 1,
	        (process->n_regions - file_index - 2) * sizeof(struct region *));
	process->regions[file_index + 1] = TAKE(region);
	return 0;
}

/*
 * The index of the newest mapping at the range's start, or n_regions if there is none. Cuts the
 * range to where that stays so.
 */
static size_t find_newest(const struct process *process, struct range *range)
{
	for (size_t i = process->n_regions; i-- > 0;) {
		const struct region *region = process->regions[i];

		if (region->start > range->start) {
			range->end = MIN(range->end, region->start);
		} else if (range->start - region->start < region->length) {
			range->end = MIN(range->end, region->start + region->length);
			return i;
		}
	}
	return process->n_regions;
}

static int check_anonymous(struct process *process, struct range whole)
{
	while (whole.start < whole.end && process->n_regions < (size_t)2 * PROCESS_REGIONS_MAX) {
		struct range part = whole;
		const size_t newest = find_newest(process, &part);

		if (newest < process->n_regions && is_data_file(process->regions[newest]) &&
		    cover(process, newest, part) < 0)
			return -ENOMEM;
		whole.start = part.end;
	}
	return 0;
}

static void finish(struct read_job *job, struct read_result *result)
{
	_cleanup_free_ struct moved_memory_job *own = (struct moved_memory_job *)job;
	char *lines = result->message.code == 0 ? result->bytes : NULL;
	struct record_mmap map;

	for (int r = 0; lines && r >= 0;)
		if (process_parse_mapping(strsep(&lines, "\n"), &map) && map.inode == 0)
			r = check_anonymous(own->process,
			                    (struct range){ map.start, map.start + map.length });
	processes_unpin(own->processes, own->process);
}

void moved_memory_look_for(struct inspector *inspector, struct process *process)
{
	static const struct read_job_ops ops = { .finish = finish };
	struct moved_memory_job *own =
		process->current && process->ended_ns == 0 ? malloc(sizeof(*own)) : NULL;

	if (!own)
		return;
	*own = (struct moved_memory_job){
		.job = { .ops = &ops,
		         .cgroup = inspector_cgroup_of(inspector, process),
		         .resource = hash_add(READER_MAPS, process->pid),
		         .request.job = READER_MAPS },
		.processes = inspector->processes,
		.process = process,
	};
	processes_list_tasks(inspector->processes, process, false, own->job.request.tasks);
	if (readers_submit(inspector->readers, &own->job) < 0)
		free(own);
	else
		processes_pin(inspector->processes, process);
}
