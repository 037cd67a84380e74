#include "daemon/state/saved-file.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

int saved_file_take(struct saved_file *file, struct fd_store *store, const char *name)
{
	*file = SAVED_FILE_EMPTY;
	if (store->pins)
		return pinned_file_take(&file->pinned, store->pins, name);
	file->fd = fd_store_take(store, name);
	return file->fd < 0 ? -ENOENT : 0;
}

int saved_file_open(struct saved_file *file, struct fd_store *store, const char *name)
{
	const int r = saved_file_take(file, store, name);

	if (r != -ENOENT)
		return r;
	if (store->pins)
		return pinned_file_create(&file->pinned, store->pins, name);
	file->fd = memfd_create("pmud-state", MFD_CLOEXEC);
	if (file->fd < 0)
		return error_errno();
	fd_store_add(store, name, &file->fd, 1);
	return 0;
}

void saved_file_deinit(struct saved_file *file)
{
	closep(&file->fd);
	pinned_file_deinit(&file->pinned);
}

int saved_file_read(const struct saved_file *file, char **ret, size_t *ret_size)
{
	const struct pinned_contents *pinned = file->pinned.contents;
	struct stat status = {};

	if (!pinned && fstat(file->fd, &status) < 0)
		return error_errno();

	const size_t size = pinned ? pinned->size : (size_t)status.st_size;
	_cleanup_free_ char *bytes = malloc(size + 1);

	if (!bytes)
		return -ENOMEM;
	errno = 0;
	if (pinned)
		memcpy(bytes, pinned->bytes, size);
	else if (pread(file->fd, bytes, size, 0) != (ssize_t)size)
		return error_errno();
	*ret = TAKE(bytes);
	*ret_size = size;
	return 0;
}

int saved_file_truncate(struct saved_file *file, size_t size)
{
	if (!file->pinned.contents)
		return ftruncate(file->fd, (off_t)size) < 0 ? error_errno() : 0;
	pinned_file_shrink(&file->pinned, size);
	return 0;
}

int saved_file_write(struct saved_file *file, size_t offset, const struct iovec *parts,
                     size_t count)
{
	if (file->pinned.contents)
		return pinned_file_write(&file->pinned, offset, parts, count);

	const ssize_t n = pwritev(file->fd, parts, (int)count, (off_t)offset);
	size_t length = 0;

	if (n < 0)
		return error_errno();
	for (size_t i = 0; i < count; i++)
		length += parts[i].iov_len;
	return (size_t)n == length ? 0 : -ENOSPC;
}
