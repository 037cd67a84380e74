#include "daemon/sample/query/moved-memory.h"

#include "daemon/sample/protocol/proc-maps.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

#define MOVED_MEMORY_PATH "[file or moved memory]"

/* end is exclusive. */
struct moved_range {
	uint64_t start;
	uint64_t end;
};

static bool is_data_file(const struct vma *vma)
{
	return vma->inode != 0 && !vma->executable;
}

/* Inserts a mapping that hides part of the file's, from the same time on. */
static int overlay_file(struct process *process, size_t file_index, struct moved_range range)
{
	const struct vma *file = process->vmas[file_index];
	const size_t size = sizeof(struct vma) + sizeof(MOVED_MEMORY_PATH);
	_cleanup_free_ struct vma *vma = malloc(size);

	if (!vma || !ARRAY_APPEND(process->vmas, process->n_vmas))
		return -ENOMEM;
	*vma = (struct vma){
		.references = 1,
		.start = range.start,
		.length = range.end - range.start,
		.time_ns = file->time_ns,
		.from_proc = file->from_proc,
	};
	memcpy(vma->path, MOVED_MEMORY_PATH, sizeof(MOVED_MEMORY_PATH));
	memmove(process->vmas + file_index + 2, process->vmas + file_index + 1,
	        (process->n_vmas - file_index - 2) * sizeof(struct vma *));
	process->vmas[file_index + 1] = TAKE(vma);
	return 0;
}

/*
 * Returns the index of the newest mapping at the start of the range, or n_vmas if there is none. It
 * shortens the range to the part for which that answer holds.
 */
static size_t find_newest(const struct process *process, struct moved_range *range)
{
	for (size_t i = process->n_vmas; i-- > 0;) {
		const struct vma *vma = process->vmas[i];

		if (vma->start > range->start) {
			range->end = MIN(range->end, vma->start);
		} else if (range->start - vma->start < vma->length) {
			range->end = MIN(range->end, vma->start + vma->length);
			return i;
		}
	}
	return process->n_vmas;
}

static int check_anonymous(struct process *process, struct moved_range whole)
{
	while (whole.start < whole.end && process->n_vmas < (size_t)2 * PROCESS_VMAS_MAX) {
		struct moved_range part = whole;
		const size_t newest = find_newest(process, &part);

		if (newest < process->n_vmas && is_data_file(process->vmas[newest]) &&
		    overlay_file(process, newest, part) < 0)
			return -ENOMEM;
		whole.start = part.end;
	}
	return 0;
}

static void on_finish(struct read_job *job, struct read_result *result)
{
	_cleanup_free_ struct maps_job *own = (struct maps_job *)job;
	char *lines = result->message.code == 0 ? result->bytes : NULL;
	struct record_mmap map;

	for (int r = 0; r >= 0 && proc_maps_next(&lines, &map);)
		if (map.inode == 0)
			r = check_anonymous(
				own->process,
				(struct moved_range){ map.start, map.start + map.length });
	processes_unpin(own->fetcher->processes, own->process);
}

void moved_memory_find(struct symbol_fetcher *fetcher, struct process *process)
{
	static const struct read_job_ops ops = { .finish = on_finish };

	if (process_is_running(process))
		symbol_fetcher_submit_maps_job(fetcher, process, false, &ops);
}
