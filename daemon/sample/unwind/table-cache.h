/*
 * The unwind tables of sampled files, and the look-up of a process's code in them.
 *
 * A table is made when a stack first comes to its part of a file, by a job of fetch/table-jobs.c.
 * It is kept in a symbol_cache of its own. So files share a table only if it is the same byte for
 * byte, whatever their build-ids claim, and at the limit the largest cgroup loses first. The walker
 * may have a second copy of each, so the cache takes half of the limit.
 */
#pragma once

#include "daemon/sample/store/process.h"
#include "lib/unwind/unwinder.h"

#include <string.h>

struct table_cache {
	struct symbol_cache entries;
	struct unwind_part vdso;
	/* Submits a job for one window of the mapping's file. Returns 0 or a negative errno. */
	int (*request)(void *userdata, struct process *process, struct vma *vma, uint32_t window);
	void *userdata;
};

/* Whose code is looked up, and as of when (CLOCK_MONOTONIC). */
struct code_owner {
	struct process *process;
	struct cgroup_key cgroup;
	uint64_t time_ns;
};

struct code_lookup {
	/* The addresses for which all this holds, but for the offset. */
	uint64_t start;
	uint64_t end;
	/* NULL if the address is not in any code that is known. */
	const struct vma *vma;
	/* Its file if that has been found, and the part of it. The vDSO has only the latter. */
	const struct dso_version *dso;
	const struct unwind_part *part;
	/* Valid until the cache next changes. */
	struct unwind_code code;
	/* A job is pending, after which more will be known. */
	bool is_pending;
};

/* Every DSO must have been released. */
void table_cache_deinit(struct table_cache *cache);

/* Looks up an address, and requests its table if need be. */
struct code_lookup table_cache_find(struct table_cache *cache, const struct code_owner *owner,
                                    uint64_t address);

/* Finds or adds a part of a file, or of the vDSO for NULL. Returns NULL if out of memory. */
struct unwind_part *table_cache_part(struct table_cache *cache, struct dso_version *dso,
                                     uint32_t window);

/* Whether the part lacks a table that should be made now. */
bool table_cache_wants(const struct unwind_part *part);

/* Checks a table that a reader has made, and gives it to the part. It takes over the bytes. */
int table_cache_add(struct table_cache *cache, struct unwind_part *part, char *bytes,
                    const struct reader_message *message, struct cgroup_key cgroup);

/* One table may take half of the cache. */
static inline size_t table_cache_size_max(const struct table_cache *cache)
{
	return cache->entries.bytes_max / 2;
}

static inline bool vma_is_vdso(const struct vma *vma)
{
	return vma->inode == 0 && strcmp(vma->path, "[vdso]") == 0;
}
