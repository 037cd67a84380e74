#include "daemon/state/pin-directory.h"

#include "daemon/base/log.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>

/* A pin has this name until it is renamed to its own. */
#define NAME_OF_NEW "new"

enum {
	/* A daemon that has just been killed may not have closed its descriptors yet. */
	LOCK_TRIES = 100,
	LOCK_PAUSE_US = 20000,
};

DEFINE_CLEANUP(struct pin_directory *, pin_directory_free)

/* bpf() takes only a path. This one leads to the locked directory, wherever that is by now. */
struct pin_path {
	char text[sizeof("/proc/self/fd/2147483647/") + NAME_MAX];
};

static struct pin_path path_of(const struct pin_directory *pins, const char *name)
{
	struct pin_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d/" PIN_PREFIX "%s", pins->fd, name);
	return path;
}

/* If the directory is missing, this checks its parent, so that none is made in the wrong place. */
static int check_file_system(const char *path, struct pmud_error *error)
{
	_cleanup_free_ char *copy = strdup(path);
	struct statfs status;

	if (!copy)
		return error_oom(error);
	if (statfs(path, &status) < 0 && (errno != ENOENT || statfs(dirname(copy), &status) < 0))
		return error_set(error, error_errno(), "--pin: cannot use %s: %m", path);
	if ((uint32_t)status.f_type != BPF_FS_MAGIC)
		return error_set(error, -EMEDIUMTYPE,
		                 "--pin: %s is not on a BPF file system; use a directory in "
		                 "/sys/fs/bpf, after 'mount -t bpf bpf /sys/fs/bpf' if need be",
		                 path);
	return 0;
}

static int open_directory(struct pin_directory *pins, struct pmud_error *error)
{
	if (mkdir(pins->path, 0700) < 0 && errno != EEXIST)
		return error_set(error, error_errno(), "--pin: cannot make %s: %m", pins->path);
	pins->fd = open(pins->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (pins->fd < 0 || faccessat(pins->fd, ".", W_OK, AT_EACCESS) < 0)
		return error_set(error, error_errno(), "--pin: cannot write to %s: %m", pins->path);

	for (int i = 0; flock(pins->fd, LOCK_EX | LOCK_NB) < 0; i++) {
		if (errno != EWOULDBLOCK)
			return error_set(error, error_errno(), "--pin: cannot lock %s: %m",
			                 pins->path);
		if (i == LOCK_TRIES)
			return error_set(error, -EBUSY,
			                 "--pin: %s is in use by another pmud; stop that one, or "
			                 "give each a directory of its own",
			                 pins->path);
		usleep(LOCK_PAUSE_US);
	}
	return 0;
}

int pin_directory_new(const char *path, struct pin_directory **ret, struct pmud_error *error)
{
	_cleanup_(pin_directory_freep) struct pin_directory *pins = malloc(sizeof(*pins));

	if (!pins)
		return error_oom(error);
	*pins = (struct pin_directory){ .path = path, .fd = -1 };
	if (strchr(basename(strdupa(path)), '.') && access(path, F_OK) < 0)
		return error_set(
			error, -EINVAL,
			"--pin: cannot make %s, since a BPF file system allows no dot in a "
			"name",
			path);

	int r = check_file_system(path, error);

	if (r >= 0)
		r = open_directory(pins, error);
	if (r < 0)
		return r;
	r = file_list(pins->fd, ".", &pins->found);
	if (r < 0)
		return error_set(error, r, "--pin: cannot list %s: %s", path, strerror(-r));
	*ret = TAKE(pins);
	return 0;
}

void pin_directory_free(struct pin_directory *pins)
{
	if (!pins)
		return;
	text_list_deinit(&pins->found);
	closep(&pins->fd);
	free(pins);
}

/* Returns whether the pin was there at the start, and had not been claimed yet. */
static bool claim(struct pin_directory *pins, const char *name)
{
	for (size_t i = 0; i < pins->found.count; i++) {
		const char *found = text_after(pins->found.items[i], PIN_PREFIX);

		if (found && text_equal(found, name)) {
			pins->found.items[i][0] = '\0';
			return true;
		}
	}
	return false;
}

int pin_directory_take(struct pin_directory *pins, const char *name)
{
	const struct pin_path path = path_of(pins, name);
	struct stat status;

	if (!claim(pins, name))
		return -ENOENT;
	if (lstat(path.text, &status) < 0)
		return error_errno();

	/* The top of a BPF file system may be open to all users, as /tmp is. */
	if (!S_ISREG(status.st_mode) || status.st_uid != geteuid()) {
		log_warning("ignoring %s/" PIN_PREFIX "%s, which is not a pin of this user's",
		            pins->path, name);
		return -ENOENT;
	}
	return bpf_obj_get(path.text);
}

int pin_directory_put(struct pin_directory *pins, const char *name, int fd)
{
	const struct pin_path new = path_of(pins, NAME_OF_NEW);

	claim(pins, name);
	unlink(new.text);

	int r = bpf_obj_pin(fd, new.text);

	if (r >= 0 && rename(new.text, path_of(pins, name).text) < 0) {
		r = error_errno();
		unlink(new.text);
	}
	return r;
}

void pin_directory_remove(struct pin_directory *pins, const char *name)
{
	if (unlink(path_of(pins, name).text) < 0 && errno != ENOENT)
		log_warning("cannot remove %s/" PIN_PREFIX "%s: %m", pins->path, name);
}

void pin_directory_drop_unclaimed(struct pin_directory *pins, const char *prefix)
{
	for (size_t i = 0; i < pins->found.count; i++) {
		const char *name = text_after(pins->found.items[i], PIN_PREFIX);
		struct stat status;

		if (!name || !text_after(name, prefix))
			continue;
		/* A directory of such a name may be another daemon's. */
		if (lstat(path_of(pins, name).text, &status) == 0 && !S_ISDIR(status.st_mode))
			pin_directory_remove(pins, name);
		pins->found.items[i][0] = '\0';
	}
}
