#include "daemon/state/pinned-file.h"

#include "daemon/base/log.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

/* Change it if struct pinned_contents changes. */
#define MAP_NAME "pmud_file_1"

enum {
	/* The size of the array's elements. They are contiguous in the mapping. */
	BLOCK_SIZE = 4096
};

static size_t capacity_of(const struct pinned_file *file)
{
	return file->mapped_size - sizeof(*file->contents);
}

static int map_array(struct pinned_file *file, int fd, uint32_t n_blocks)
{
	const size_t size = (size_t)n_blocks * BLOCK_SIZE;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return error_errno();
	file->contents = memory;
	file->mapped_size = size;
	return madvise(memory, size, MADV_DONTFORK) < 0 ? error_errno() : 0;
}

void pinned_file_deinit(struct pinned_file *file)
{
	if (file->contents)
		munmap(TAKE(file->contents), file->mapped_size);
}

static bool is_ours(const struct bpf_map_info *info)
{
	return info->type == BPF_MAP_TYPE_ARRAY && info->value_size == BLOCK_SIZE &&
	       (info->map_flags & BPF_F_MMAPABLE) &&
	       strncmp(info->name, MAP_NAME, sizeof(info->name)) == 0;
}

int pinned_file_take(struct pinned_file *file, struct pin_directory *pins, const char *name)
{
	_cleanup_close_ int fd = pin_directory_take(pins, name);
	struct bpf_map_info info = {};
	uint32_t info_size = sizeof(info);

	*file = (struct pinned_file){ .pins = pins, .name = name };

	int r = fd < 0 ? fd : bpf_obj_get_info_by_fd(fd, &info, &info_size);

	if (r >= 0 && is_ours(&info))
		r = map_array(file, fd, info.max_entries);
	if (r < 0 || (file->contents && file->contents->size <= capacity_of(file)))
		return r;

	log_with(LOG_WARNING, &(struct log_fields){ .message_id = LOG_ID_STATE_DROPPED },
	         "dropping %s/" PIN_PREFIX "%s, because it is damaged, or from another program or "
	         "version",
	         pins->path, name);
	pinned_file_deinit(file);
	pin_directory_remove(pins, name);
	return -ENOENT;
}

static void append(struct pinned_file *file, const struct iovec *parts, size_t count)
{
	uint64_t size = file->contents->size;

	for (const struct iovec *part = parts; part < parts + count; part++) {
		if (part->iov_len > 0)
			memcpy(file->contents->bytes + size, part->iov_base, part->iov_len);
		size += part->iov_len;
	}
	__atomic_store_n(&file->contents->size, size, __ATOMIC_RELEASE);
}

/* Moves the file to a new array, with its bytes before offset and then the parts, which end at end.
 */
static int replace(struct pinned_file *file, size_t offset, const struct iovec *parts, size_t count,
                   size_t end)
{
	_cleanup_(pinned_file_deinit) struct pinned_file next = { file->pins, file->name, NULL, 0 };
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	/* With half as much to spare, a file that grows is seldom copied. */
	const uint32_t n_blocks =
		(uint32_t)((sizeof(*next.contents) + end + end / 2) / BLOCK_SIZE + 1);
	_cleanup_close_ int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, MAP_NAME, sizeof(uint32_t),
	                                        BLOCK_SIZE, n_blocks, &options);
	int r = fd < 0 ? fd : map_array(&next, fd, n_blocks);

	if (r < 0)
		return r;
	if (offset > 0)
		append(&next, &(struct iovec){ file->contents->bytes, offset }, 1);
	append(&next, parts, count);

	/* Removing the directory is how an operator asks for nothing to be kept. */
	r = pin_directory_put(file->pins, file->name, fd);
	if (r < 0 && r != -ENOENT)
		return r;

	pinned_file_deinit(file);
	*file = next;
	next.contents = NULL;
	return 0;
}

int pinned_file_create(struct pinned_file *file, struct pin_directory *pins, const char *name)
{
	*file = (struct pinned_file){ .pins = pins, .name = name };
	return replace(file, 0, NULL, 0, 0);
}

void pinned_file_shrink(struct pinned_file *file, size_t size)
{
	if (size < file->contents->size)
		__atomic_store_n(&file->contents->size, size, __ATOMIC_SEQ_CST);
}

int pinned_file_write(struct pinned_file *file, size_t offset, const struct iovec *parts,
                      size_t count)
{
	size_t end = offset;

	if (offset > file->contents->size)
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		end += parts[i].iov_len;
	if (offset < file->contents->size || end > capacity_of(file))
		return replace(file, offset, parts, count, end);
	append(file, parts, count);
	return 0;
}
