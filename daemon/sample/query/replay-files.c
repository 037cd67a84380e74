#include "daemon/sample/query/replay-files.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"

#include <sys/mman.h>
#include <zstd.h>

#define DELETED " (deleted)"
/* Far above the inode numbers that file systems give out. */
#define VERSION_STEP (UINT64_C(1) << 48)

DEFINE_CLEANUP(ZSTD_DCtx *, ZSTD_freeDCtx)

void replay_files_deinit(struct replay_files *files)
{
	id_map_deinit(&files->by_inode);
	id_map_deinit(&files->lost_by_path);
	id_map_deinit(&files->perf_maps);
}

static uint64_t inode_key(uint32_t major, uint32_t minor, uint64_t inode)
{
	return hash_add(hash_add(0, (uint64_t)major << 32 | minor), inode);
}

static uint64_t path_key(const char *path)
{
	return hash_add_text(0, path,
	                     strlen(path) - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0));
}

int replay_files_add(struct replay_files *files, const struct vma *vma, uint64_t *ret_inode)
{
	const int failure = vma_failure(vma);

	/* A file that is not ELF has no symbols to lose, and keeps its inode. */
	if (failure < 0 && failure != -ENOEXEC) {
		*ret_inode = 0;
		return id_map_put(&files->lost_by_path, path_key(vma->path), (void *)vma);
	}
	for (*ret_inode = vma->inode;; *ret_inode += VERSION_STEP) {
		const uint64_t key = inode_key(vma->major, vma->minor, *ret_inode);
		const struct vma *known = id_map_get(&files->by_inode, key);

		if (!known)
			return id_map_put(&files->by_inode, key, (void *)vma);
		if (known->dso->entry == vma->dso->entry)
			return 0;
	}
}

/*
 * A PID that had two different maps gets neither. Of two copies of one map, the later is used,
 * since a map only grows.
 */
int replay_files_add_perf_map(struct replay_files *files, const struct process *process)
{
	const void *known = id_map_get(&files->perf_maps, process->pid);
	const struct process *other = known;

	if (!process->has_jit || known == files)
		return 0;
	if (other && other->perf_map.file_key != process->perf_map.file_key)
		return id_map_put(&files->perf_maps, process->pid, files);
	if (other && other->sampled_ns > process->sampled_ns)
		return 0;
	return id_map_put(&files->perf_maps, process->pid, (void *)process);
}

/* Returns a descriptor of the text of a compressed perf map. */
static int expand_perf_map(const struct symbol_entry *entry)
{
	_cleanup_(ZSTD_freeDCtxp) ZSTD_DCtx *context = ZSTD_createDCtx();
	_cleanup_close_ int fd = memfd_create("perf-map", MFD_CLOEXEC);
	ZSTD_inBuffer packed = { entry->bytes, entry->size, 0 };
	char chunk[64 * 1024];

	if (!context || fd < 0)
		return error_errno();
	for (size_t left = 1; left > 0;) {
		ZSTD_outBuffer text = { chunk, sizeof(chunk), 0 };

		left = ZSTD_decompressStream(context, &text, &packed);
		if (ZSTD_isError(left) || write(fd, chunk, text.pos) != (ssize_t)text.pos)
			return -ENOMEM;
	}
	return lseek(fd, 0, SEEK_SET) < 0 ? error_errno() : take_fd(&fd);
}

static int open_perf_map(const struct replay_files *files, uint32_t pid)
{
	const void *known = id_map_get(&files->perf_maps, pid);

	if (!known || known == files)
		return known ? -ENOTUNIQ : -ENOENT;

	const struct process_perf_map *map = &((const struct process *)known)->perf_map;

	if (symbol_entry_is_kept(map->entry))
		return expand_perf_map(map->entry);
	if (map->entry)
		return -ENOSPC;
	return map->failure < 0 ? map->failure : -ENOENT;
}

int replay_files_open_extract(const struct symbol_entry *entry)
{
	_cleanup_close_ int fd = memfd_create("extract", MFD_CLOEXEC);

	if (fd < 0)
		return error_errno();
	if (write(fd, entry->bytes, entry->size) != (ssize_t)entry->size)
		return -ENOMEM;
	return take_fd(&fd);
}

const struct symbol_entry *replay_files_find_extract(const struct replay_files *files,
                                                     const struct dso *file)
{
	const struct vma *vma =
		id_map_get(&files->by_inode, inode_key(file->major, file->minor, file->inode));

	if (file->kind != DSO_FILE || file->generation == RECORD_GENERATION_LOST || !vma ||
	    vma_failure(vma) < 0)
		return NULL;
	return vma->dso->entry;
}

int replay_files_open(const struct replay_files *files, const struct dso *file)
{
	if (file->kind != DSO_FILE)
		return file->kind == DSO_JIT ? open_perf_map(files, file->pid) : -ENOENT;

	const struct vma *vma =
		file->generation == RECORD_GENERATION_LOST
			? id_map_get(&files->lost_by_path, path_key(file->path))
			: id_map_get(&files->by_inode,
	                             inode_key(file->major, file->minor, file->inode));
	const int failure = vma ? vma_failure(vma) : -ENOENT;

	if (failure < 0 || file->generation == RECORD_GENERATION_LOST)
		return failure < 0 ? failure : -ENOENT;
	return replay_files_open_extract(vma->dso->entry);
}
