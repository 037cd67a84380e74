#include "cli/export/spool.h"

#include "cli/export/fd-copy.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/perfdata/file-layout.h"

#include <fcntl.h>
#include <sys/stat.h>

/* The default is /var/tmp, because /tmp is often in memory. */
static const char *spool_directory(void)
{
	const char *directory = secure_getenv("TMPDIR");

	return directory && *directory != '\0' ? directory : "/var/tmp";
}

int spool_create(struct pmud_error *error)
{
	_cleanup_free_ char *path = text_format("%s/pmuctl-XXXXXX", spool_directory());

	if (!path)
		return error_oom(error);

	const int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return error_set(error, error_errno(), "cannot make a temporary file in %s: %m",
		                 spool_directory());
	unlink(path);
	return fd;
}

/*
 * Input without perf's magic number may be endless, so only its start is copied. That is enough to
 * reject it.
 */
static int copy_recording(int from, int to)
{
	char magic[8];
	size_t size = 0;

	for (ssize_t n = 1; n > 0 && size < sizeof(magic); size += (size_t)n) {
		n = TEMP_FAILURE_RETRY(read(from, magic + size, sizeof(magic) - size));
		if (n < 0)
			return error_errno();
	}

	const int r = fd_copy_bytes(to, magic, size);

	if (r < 0 || size < sizeof(magic) || !file_layout_is_magic(magic))
		return r;
	return fd_copy_all(from, to);
}

int spool_open_recording(const char *path, struct record_source **ret, struct pmud_error *error)
{
	const bool is_stdin = text_equal(path, "-");
	struct stat status;

	if ((is_stdin ? fstat(STDIN_FILENO, &status) : stat(path, &status)) < 0 ||
	    !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
		return recording_open(path, ret, error);

	_cleanup_close_ int pipe_fd =
		is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	if (pipe_fd < 0)
		return error_set(error, error_errno(), "%s: %m", path);

	_cleanup_close_ int copy = spool_create(error);

	if (copy < 0)
		return copy;

	int r = copy_recording(pipe_fd, copy);

	if (r < 0)
		return error_set(error, r, "cannot copy the input to a temporary file in %s: %s",
		                 spool_directory(), strerror(-r));
	if (lseek(copy, 0, SEEK_SET) < 0 || dup2(copy, STDIN_FILENO) < 0)
		return error_set(error, error_errno(), "%s: %m", path);

	return recording_open_as("-", is_stdin ? RECORDING_STDIN_NAME : path, ret, error);
}
