#include "daemon/sample/unwind/table-cache.h"

#include "daemon/sample/walker/layout.h"
#include "lib/base/cleanup.h"
#include "lib/perf/event-selection.h"
#include "lib/sample/dso.h"

#include <sys/param.h>

/* How long a failure stands, and so how often a table that does not fit is made again. */
#define RETRY_NS (30 * NS_PER_S)

void table_cache_deinit(struct table_cache *cache)
{
	symbol_entry_unref(TAKE(cache->vdso.entry));
	symbol_cache_deinit(&cache->entries);
}

struct unwind_part *table_cache_part(struct table_cache *cache, struct dso_version *dso,
                                     uint32_t window)
{
	if (!dso)
		return &cache->vdso;

	struct unwind_part **link = &dso->unwind_parts;

	while (*link && (*link)->window != window)
		link = &(*link)->next;
	if (!*link && (*link = malloc(sizeof(**link))))
		**link = (struct unwind_part){ .window = window };
	return *link;
}

static bool is_retry_due(uint64_t tried_ns)
{
	return tried_ns == 0 || clock_now_ns(CLOCK_MONOTONIC) > tried_ns + RETRY_NS;
}

bool table_cache_wants(const struct unwind_part *part)
{
	return !symbol_entry_is_kept(part->entry) && part->failure != -EINPROGRESS &&
	       part->failure != -ENOEXEC && part->failure != -EBADMSG &&
	       is_retry_due(part->tried_ns);
}

int table_cache_add(struct table_cache *cache, struct unwind_part *part, char *bytes,
                    const struct reader_message *message, struct cgroup_key cgroup)
{
	/* It is padded to the walker's chunks, so that it is charged what those take too. */
	const size_t size = roundup(MAX(message->size, 1), sizeof(struct walker_chunk));
	char *padded = realloc(bytes, size);

	if (!padded) {
		free(bytes);
		return -ENOMEM;
	}
	memset(padded + message->size, 0, size - message->size);
	symbol_entry_unref(part->entry);
	part->entry = symbol_cache_add(&cache->entries, padded, size, message->digest, cgroup);
	if (!symbol_entry_is_kept(part->entry))
		return part->entry ? -ENOSPC : -ENOMEM;
	if (unwind_table_init(&part->table, part->entry->bytes, message->size) == 0 &&
	    part->table.header.machine == UNWIND_HOST_MACHINE)
		return 0;
	symbol_entry_unref(TAKE(part->entry));
	return -EBADMSG;
}

static bool vma_existed(const struct vma *vma, uint64_t time_ns)
{
	return vma->from_proc || vma->time_ns <= time_ns;
}

static bool vma_contains(const struct vma *vma, uint64_t address)
{
	return address - vma->start < vma->length;
}

/* The newest mapping of the address. It narrows the look-up's range to where that holds. */
static struct vma *find_vma(const struct code_owner *owner, uint64_t address,
                            struct code_lookup *lookup)
{
	for (size_t i = owner->process->n_vmas; i-- > 0;) {
		struct vma *vma = owner->process->vmas[i];
		const uint64_t end = vma->start + vma->length;

		if (!vma_existed(vma, owner->time_ns))
			continue;
		if (vma_contains(vma, address)) {
			lookup->start = MAX(lookup->start, vma->start);
			lookup->end = MIN(lookup->end, end);
			return vma;
		}
		if (end <= address)
			lookup->start = MAX(lookup->start, end);
		else
			lookup->end = MIN(lookup->end, vma->start);
	}
	return NULL;
}

/* Anonymous code in place of the program's own is a copy of that, as for huge pages. */
static struct vma *find_moved_text(const struct process *process, uint64_t address)
{
	const struct vma *program = NULL;

	for (size_t i = 0; i < process->n_vmas; i++) {
		struct vma *vma = process->vmas[i];

		if (!program && vma_is_dso(vma))
			program = vma;
		if (program && vma_is_dso(vma) && vma->inode == program->inode &&
		    vma_contains(vma, address))
			return dso_is_named_like_library(vma->path) ? NULL : vma;
	}
	return NULL;
}

static enum stack_end lack_of(const struct unwind_part *part)
{
	switch (part->failure) {
	case -ENOEXEC:
		return STACK_END_NONE;
	case 0:
	case -EFBIG:
	case -ENOSPC:
	case -ETIME:
		return STACK_CUT_TABLE_TOO_LARGE;
	case -EBADMSG:
		return STACK_CUT_TABLE_DAMAGED;
	default:
		return STACK_CUT_TABLE_NOT_LOADED;
	}
}

/* A file that was not found through one process may be found through another with the mapping. */
static void request_table(const struct table_cache *cache, struct process *process, struct vma *vma,
                          uint32_t window, struct code_lookup *lookup)
{
	const bool has_failed =
		vma->table_failed_pid == process->pid && !is_retry_due(vma->table_failed_ns);

	if (!vma->is_table_requested && !has_failed)
		vma->is_table_requested =
			cache->request(cache->userdata, process, vma, window) == 0;
	lookup->is_pending = vma->is_table_requested;
	lookup->code.lack = has_failed ? STACK_CUT_FILE_NOT_FOUND : STACK_CUT_TABLE_NOT_LOADED;
}

static void find_table(struct table_cache *cache, const struct code_owner *owner, struct vma *vma,
                       uint64_t address, struct code_lookup *lookup)
{
	const uint64_t window_size = UINT64_C(1) << WALKER_WINDOW_BITS;
	/* The vDSO's offset is ignored, since kernel versions report different ones. */
	const uint64_t offset = address - vma->start + (vma_is_vdso(vma) ? 0 : vma->offset);
	const uint32_t window = (uint32_t)(offset / window_size);
	struct dso_version *dso = vma->table_dso ? vma->table_dso : vma->dso;
	const struct unwind_part *part = dso ? table_cache_part(cache, dso, window) : &cache->vdso;
	const bool is_known = dso ? part != NULL : vma_is_vdso(vma);

	lookup->start = address - MIN(address - lookup->start, offset % window_size);
	lookup->end = address + MIN(lookup->end - address, window_size - offset % window_size);
	lookup->code.offset = offset;
	if (!is_known || table_cache_wants(part)) {
		request_table(cache, owner->process, vma, window, lookup);
		return;
	}
	lookup->dso = dso;
	lookup->part = part;
	lookup->is_pending = part->failure == -EINPROGRESS;
	if (symbol_entry_is_kept(part->entry)) {
		symbol_entry_claim(part->entry, owner->cgroup);
		lookup->code.table = &part->table;
	} else {
		lookup->code.lack = lack_of(part);
	}
}

struct code_lookup table_cache_find(struct table_cache *cache, const struct code_owner *owner,
                                    uint64_t address)
{
	struct code_lookup lookup = { .end = UINT64_MAX };
	struct vma *vma = find_vma(owner, address, &lookup);

	if (!vma || !vma->executable)
		return (struct code_lookup){ .is_pending = !vma && !owner->process->complete };
	if (vma->is_jit)
		vma = find_moved_text(owner->process, address) ?: vma;
	lookup.vma = vma;
	if (vma_is_dso(vma) || vma_is_vdso(vma))
		find_table(cache, owner, vma, address, &lookup);
	return lookup;
}
