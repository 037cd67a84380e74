#include "cli/export/output-file.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/perfdata/file-layout.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>

static int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t n =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (n < 0)
			return error_errno();
		done += (size_t)n;
	}
	return 0;
}

static int copy_all(int from, int to)
{
	char chunk[64 * 1024];

	for (;;) {
		const ssize_t n = TEMP_FAILURE_RETRY(read(from, chunk, sizeof(chunk)));
		const int r = n < 0 ? error_errno() : write_all(to, chunk, (size_t)n);

		if (r < 0 || n == 0)
			return r;
	}
}

/* Not /tmp, which is often memory. */
static const char *spool_folder(void)
{
	const char *folder = secure_getenv("TMPDIR");

	return folder && *folder != '\0' ? folder : "/var/tmp";
}

static int open_spool(struct pmud_error *error)
{
	_cleanup_free_ char *path = text_format("%s/pmuctl-XXXXXX", spool_folder());

	if (!path)
		return error_oom(error);

	const int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return error_set(error, error_errno(), "cannot make a temporary file in %s: %m",
		                 spool_folder());
	unlink(path);
	return fd;
}

/* What does not start as a recording may be endless, and its start is enough to refuse it. */
static int copy_recording(int from, int to)
{
	char magic[8];
	size_t size = 0;

	for (ssize_t n = 1; n > 0 && size < sizeof(magic); size += (size_t)n) {
		n = TEMP_FAILURE_RETRY(read(from, magic + size, sizeof(magic) - size));
		if (n < 0)
			return error_errno();
	}

	const int r = write_all(to, magic, size);

	if (r < 0 || size < sizeof(magic) || !file_layout_is_magic(magic))
		return r;
	return copy_all(from, to);
}

int output_file_spool(int from, struct pmud_error *error)
{
	_cleanup_close_ int fd = open_spool(error);

	if (fd < 0)
		return fd;

	const int r = copy_recording(from, fd);

	if (r < 0)
		return error_set(error, r, "cannot copy the input to a temporary file in %s: %s",
		                 spool_folder(), strerror(-r));
	return take_fd(&fd);
}

static int cannot_write(const struct output_file *file, int code, struct pmud_error *error)
{
	return error_set(error, code, "cannot write %s: %s", file->name, strerror(-code));
}

/* Another name in the target's folder. NULL without memory. */
static char *beside(const char *target, const char *name)
{
	return text_format("%.*s%s", (int)(basename(target) - target), target, name);
}

static int open_nameless(struct output_file *file, struct pmud_error *error)
{
	_cleanup_free_ char *folder = beside(file->target, ".");

	if (!folder)
		return error_oom(error);
	file->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (file->fd >= 0)
		return 0;
	if (errno != EOPNOTSUPP)
		return cannot_write(file, error_errno(), error);

	/* NFS is one that has no such files. */
	file->fd = open_spool(error);
	return file->fd < 0 ? file->fd : 0;
}

/* Where /dev/stdout leads to a file, the shell may have opened that for appending. */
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

	/* A link stays, and what it leads to is replaced. */
	file->target = exists ? realpath(path, NULL) : strdup(path);
	if (!file->target || (exists && access(path, W_OK) < 0))
		return cannot_write(file, error_errno(), error);
	file->mode = status.st_mode & mode;
	return open_nameless(file, error);
}

int output_file_write(struct output_file *file, const void *bytes, size_t size,
                      struct pmud_error *error)
{
	const int r = write_all(file->fd, bytes, size);

	return r < 0 ? cannot_write(file, r, error) : 0;
}

/* Not every file system has modes. */
static int settle(const struct output_file *file, int fd)
{
	if (fchmod(fd, file->mode) < 0 && errno != EPERM && errno != EOPNOTSUPP)
		return error_errno();
	return fsync(fd) < 0 ? error_errno() : 0;
}

static int give_name(const struct output_file *file, const char *path)
{
	char self[32];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", file->fd);
	if (linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
		return settle(file, file->fd);

	_cleanup_close_ int copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (copy < 0 || lseek(file->fd, 0, SEEK_SET) < 0)
		return error_errno();

	const int r = copy_all(file->fd, copy);

	return r < 0 ? r : settle(file, copy);
}

int output_file_commit(struct output_file *file, struct pmud_error *error)
{
	uint64_t unique = 0;
	char name[32];
	sigset_t all;
	sigset_t before;

	if (!file->target)
		return 0;
	/* The long wait comes here, while there is still no name to leave behind. */
	if (fdatasync(file->fd) < 0 || getrandom(&unique, sizeof(unique), 0) < 0)
		return cannot_write(file, error_errno(), error);
	snprintf(name, sizeof(name), ".pmuctl-%016" PRIx64, unique);

	_cleanup_free_ char *temporary = beside(file->target, name);

	if (!temporary)
		return error_oom(error);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);

	int r = give_name(file, temporary);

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
