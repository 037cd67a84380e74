#include "cli/export/output-file.h"

#include "cli/export/fd-copy.h"
#include "cli/export/spool.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>

static int cannot_write(const struct output_file *file, int code, struct pmud_error *error)
{
	return error_set(error, code, "cannot write %s: %s", file->name, strerror(-code));
}

/* Returns the path of name in the target's directory, or NULL if memory runs out. */
static char *sibling_path(const char *target, const char *name)
{
	return text_format("%.*s%s", (int)(basename(target) - target), target, name);
}

static int open_unnamed(struct output_file *file, struct pmud_error *error)
{
	_cleanup_free_ char *directory = sibling_path(file->target, ".");

	if (!directory)
		return error_oom(error);
	file->fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (file->fd >= 0)
		return 0;
	if (errno != EOPNOTSUPP)
		return cannot_write(file, error_errno(), error);

	/*
	 * Some file systems, such as NFS, lack O_TMPFILE. The data is then copied over on commit.
	 */
	file->fd = spool_create(error);
	return file->fd < 0 ? file->fd : 0;
}

/* /dev/stdout is not opened anew, since the shell may have opened its file for appending. */
bool output_file_is_stdout(const char *path)
{
	return text_equal(path, "-") || text_equal(path, "/dev/stdout");
}

int output_file_open(struct output_file *file, const char *path, mode_t mode,
                     struct pmud_error *error)
{
	const bool is_stdout = output_file_is_stdout(path);
	const mode_t mask = umask(0);
	struct stat status = { .st_mode = S_IFREG | (mode & ~mask) };

	umask(mask);
	*file = (struct output_file){ .fd = -1, .name = is_stdout ? "the standard output" : path };

	const bool exists = is_stdout || stat(path, &status) == 0;

	if (!exists && (errno != ENOENT || *basename(path) == '\0'))
		return cannot_write(file, error_errno(), error);
	if (is_stdout || !S_ISREG(status.st_mode)) {
		file->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
		                     : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		return file->fd < 0 ? cannot_write(file, error_errno(), error) : 0;
	}

	/* A symbolic link is kept, and the file that it points to is replaced. */
	file->target = exists ? realpath(path, NULL) : strdup(path);
	if (!file->target || (exists && access(path, W_OK) < 0))
		return cannot_write(file, error_errno(), error);
	file->mode = status.st_mode & mode;
	return open_unnamed(file, error);
}

int output_file_write(struct output_file *file, const void *bytes, size_t size,
                      struct pmud_error *error)
{
	const int r = fd_copy_bytes(file->fd, bytes, size);

	return r < 0 ? cannot_write(file, r, error) : 0;
}

/* Not every file system supports modes. */
static int set_mode_and_sync(const struct output_file *file, int fd)
{
	if (fchmod(fd, file->mode) < 0 && errno != EPERM && errno != EOPNOTSUPP)
		return error_errno();
	return fsync(fd) < 0 ? error_errno() : 0;
}

static int link_or_copy(const struct output_file *file, const char *path)
{
	char self[32];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", file->fd);
	if (linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
		return set_mode_and_sync(file, file->fd);

	_cleanup_close_ int copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (copy < 0 || lseek(file->fd, 0, SEEK_SET) < 0)
		return error_errno();

	const int r = fd_copy_all(file->fd, copy);

	return r < 0 ? r : set_mode_and_sync(file, copy);
}

int output_file_commit(struct output_file *file, struct pmud_error *error)
{
	uint64_t unique = 0;
	char name[32];
	sigset_t all;
	sigset_t before;

	if (!file->target)
		return 0;
	/*
	 * Do the slow sync while the file has no name, so that a kill during it leaves nothing
	 * behind.
	 */
	if (fdatasync(file->fd) < 0 || getrandom(&unique, sizeof(unique), 0) < 0)
		return cannot_write(file, error_errno(), error);
	snprintf(name, sizeof(name), ".pmuctl-%016" PRIx64, unique);

	_cleanup_free_ char *temporary = sibling_path(file->target, name);

	if (!temporary)
		return error_oom(error);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);

	int r = link_or_copy(file, temporary);

	if (r == 0 && rename(temporary, file->target) < 0)
		r = error_errno();
	if (r < 0)
		unlink(temporary);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return r < 0 ? cannot_write(file, r, error) : 0;
}

void output_file_deinit(struct output_file *file)
{
	closep(&file->fd);
	free(TAKE(file->target));
}
