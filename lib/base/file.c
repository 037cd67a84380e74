#include "lib/base/file.h"

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

enum {
	ATTRIBUTE_SIZE_MAX = 65536
};

bool file_is_null(const struct stat *status)
{
	return S_ISCHR(status->st_mode) && status->st_rdev == makedev(1, 3);
}

int file_read(int dir_fd, const char *path, size_t limit, char **ret, size_t *ret_size)
{
	return file_read_with_status(dir_fd, path, limit, ret, ret_size, &(struct stat){});
}

int file_read_with_status(int dir_fd, const char *path, size_t limit, char **ret, size_t *ret_size,
                          struct stat *ret_status)
{
	_cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	_cleanup_(buffer_deinit) struct buffer content = {};
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno();
	if (!S_ISREG(status.st_mode) && !file_is_null(&status))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EBADFD;

	for (;;) {
		char chunk[4096];
		const ssize_t n = read(fd, chunk, sizeof(chunk));

		if (n < 0)
			return error_errno();
		if (n == 0)
			break;
		if (content.length + (size_t)n > limit)
			return -EFBIG;
		buffer_append(&content, chunk, (size_t)n);
		if (content.failed)
			return -ENOMEM;
	}
	*ret_status = status;
	if (ret_size)
		*ret_size = content.length;
	*ret = buffer_take(&content);
	return *ret ? 0 : -ENOMEM;
}

int file_read_attribute(int dir_fd, const char *path, char **ret)
{
	const int r = file_read(dir_fd, path, ATTRIBUTE_SIZE_MAX, ret, NULL);

	if (r < 0)
		return r;
	text_trim(*ret);
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int file_list_if(int fd, bool (*wanted)(const struct dirent *entry), struct text_list *ret)
{
	_cleanup_close_ int own = fd;
	_cleanup_(closedirp) DIR *dir = fdopendir(fd);

	if (!dir)
		return error_errno();
	take_fd(&own);

	for (;;) {
		errno = 0;

		const struct dirent *entry = readdir(dir);

		if (!entry)
			return -errno;
		if (wanted(entry) && text_list_add(ret, "%s", entry->d_name) < 0)
			return -ENOMEM;
	}
}

static bool is_shown(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int file_list(int dir_fd, const char *path, struct text_list *ret)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	const int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const int r = fd < 0 ? error_errno() : file_list_if(fd, is_shown, &names);

	if (r < 0)
		return r;
	if (names.count > 0)
		qsort(names.items, names.count, sizeof(char *), compare_names);
	*ret = names;
	names = (struct text_list){};
	return 0;
}

int file_read_attributef(char **ret, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	_cleanup_free_ char *path = text_vformat(format, arguments);

	va_end(arguments);
	return path ? file_read_attribute(AT_FDCWD, path, ret) : -ENOMEM;
}

int file_listf(struct text_list *ret, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	_cleanup_free_ char *path = text_vformat(format, arguments);

	va_end(arguments);
	return path ? file_list(AT_FDCWD, path, ret) : -ENOMEM;
}
