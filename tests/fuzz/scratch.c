#include "scratch.h"

#include "checks.h"
#include "lib/base/array.h"
#include "lib/event/catalog.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>

const char *scratch_write(const char *path, const void *data, size_t size)
{
	/* O_TRUNC would have ext4 write each input to the disk. */
	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	CHECK(fd >= 0 && write(fd, data, size) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
	return path;
}

char *scratch_text(const uint8_t *data, size_t size)
{
	char *text = calloc(1, size + 1);

	CHECK(text);
	return memcpy(text, data, size);
}

void scratch_send(int fd, const void *data, size_t size)
{
	CHECK(send(fd, data, size, MSG_DONTWAIT) == (ssize_t)size && shutdown(fd, SHUT_WR) == 0);
}

struct pmud_encoder *scratch_encoder(const char *machine, const char *tables)
{
	struct pmud_encoder *encoder = NULL;

	CHECK(pmud_encoder_new(NULL, machine, &encoder, NULL) == 0);
	CHECK(!tables || pmud_encoder_set_tables(encoder, tables, NULL) == 0);
	return encoder;
}

static bool is_hidden(const char *path)
{
	if (path[0] != '/' && !strstr(path, ".."))
		return false;
	errno = ENOENT;
	return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
int __real_openat(int directory, const char *path, int flags, ...);
FILE *__real_fopen(const char *path, const char *mode);
DIR *__real_opendir(const char *path);
int __real_socketpair(int domain, int type, int protocol, int fds[2]);

void scratch_socketpair(int fds[2])
{
	CHECK(__real_socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) == 0);
}

int __wrap_openat(int directory, const char *path, int flags, ...)
{
	return is_hidden(path) ? -1 : __real_openat(directory, path, flags, 0600);
}

int __wrap_open(const char *path, int flags, ...)
{
	return __wrap_openat(AT_FDCWD, path, flags);
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
	return is_hidden(path) ? NULL : __real_fopen(path, mode);
}

DIR *__wrap_opendir(const char *path)
{
	return is_hidden(path) ? NULL : __real_opendir(path);
}

/* Without it, the child that reads symbols is never started. */
int __wrap_socketpair(int domain, int type, int protocol, int fds[2])
{
	errno = EPERM;
	return -1;
}

/* Hints come from these few names. Walking all for each unknown one would take most of a run. */
int __wrap_catalog_walk(const struct pmud_encoder *encoder, uint32_t flags,
                        struct catalog_visitor *visitor)
{
	static const char *const names[] = { "cycles", "A.B", "A.C", "A:D", "sched:sched_switch" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		catalog_visit(visitor, names[i], NULL, EVENT_SOURCE_TEXT, NULL);
	return 0;
}

/* Any other user's client first waits for an answer to Ping. */
uid_t __wrap_geteuid(void)
{
	return 0;
}

/* Only root exists. The real ones may ask a server. */
int __wrap_getpwnam_r(const char *name, struct passwd *user, char *room, size_t size,
                      struct passwd **ret)
{
	*user = (struct passwd){};
	*ret = text_equal(name, "root") ? user : NULL;
	return 0;
}

int __wrap_getgrnam_r(const char *name, struct group *group, char *room, size_t size,
                      struct group **ret)
{
	*group = (struct group){};
	*ret = text_equal(name, "root") ? group : NULL;
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
