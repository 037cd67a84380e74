#include "daemon/history/store-directory.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>

#define DAMAGED_PREFIX HISTORY_FILE_NAME ".damaged-"

enum {
	/* The writer of the last daemon may still be finishing. */
	LOCK_TRIES = 100,
	LOCK_PAUSE_US = 20000,
	/* A larger store is not read through at each start, but only once damage has been met. */
	CHECKED_SIZE_MAX = 64 * 1024 * 1024,
};

/* The log comes first, so that a crash never leaves it to a new store. */
static const char *const suffixes[] = { "-wal", "-shm", "" };

struct store_file {
	char name[NAME_MAX + 1];
};

static struct store_file file_with(const char *suffix)
{
	struct store_file file;

	snprintf(file.name, sizeof(file.name), HISTORY_FILE_NAME "%s", suffix);
	return file;
}

void store_directory_deinit(struct store_directory *directory)
{
	history_db_free(TAKE(directory->db));
	closep(&directory->fd);
}

uint64_t store_directory_size(const struct store_directory *directory, const char *suffix)
{
	struct stat status;

	return fstatat(directory->fd, file_with(suffix).name, &status, 0) < 0
	               ? 0
	               : (uint64_t)status.st_size;
}

void store_directory_find_damaged(struct store_directory *directory)
{
	_cleanup_(text_list_deinit) struct text_list names = {};

	directory->set_aside = (struct pmud_error){};
	file_list(directory->fd, ".", &names);
	for (size_t i = 0; i < names.count; i++) {
		const char *rest = text_after(names.items[i], DAMAGED_PREFIX);

		if (rest && !strchr(rest, '-'))
			error_format(&directory->set_aside,
			             "a damaged history was set aside as %s/%s, and a new one "
			             "begun; remove "
			             "that file once it is of no use",
			             directory->path, names.items[i]);
	}
}

static int set_aside(struct store_directory *directory)
{
	const uint64_t stamp = clock_now_ns(CLOCK_REALTIME) / NS_PER_US;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char name[NAME_MAX + 1];

		snprintf(name, sizeof(name), DAMAGED_PREFIX "%" PRIu64 "%s", stamp, suffixes[i]);
		if (renameat(directory->fd, file_with(suffixes[i]).name, directory->fd, name) < 0 &&
		    errno != ENOENT)
			return error_errno();
	}
	return 0;
}

void store_directory_close(struct store_directory *directory)
{
	const bool damaged = directory->db && directory->db->corrupt;

	history_db_free(TAKE(directory->db));
	if (damaged)
		set_aside(directory);
}

int store_directory_check(struct store_directory *directory)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *check = NULL;
	struct history_db *db = directory->db;
	int r = history_db_prepare(db, "PRAGMA quick_check(1)", NULL, 0, &check);

	if (r >= 0)
		r = history_db_step(db, check);
	if (r <= 0 || text_equal(history_column_text(check, 0), "ok"))
		return MIN(r, 0);
	db->corrupt = true;
	return error_set(&db->error, -EBADMSG, "it is damaged");
}

static bool is_same_directory(const struct store_directory *directory)
{
	struct stat held;
	struct stat named;

	return fstat(directory->fd, &held) == 0 && stat(directory->path, &named) == 0 &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

/* A file system without locks is used all the same. */
static int lock(struct store_directory *directory, struct pmud_error *error)
{
	mkdir(directory->path, 0700);

	const int made = errno;
	_cleanup_close_ int fd = open(directory->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_set(error, -EIO, "%s: %s", directory->path,
		                 strerror(errno == ENOENT ? made : errno));
	for (int i = 0; flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; i++) {
		if (i == LOCK_TRIES)
			return error_set(error, -EWOULDBLOCK, "%s is in use by another pmud",
			                 directory->path);
		usleep(LOCK_PAUSE_US);
	}
	directory->fd = take_fd(&fd);
	return 0;
}

/* The files may have been restored from a backup, with other modes. */
static int close_to_others(const struct store_directory *directory, struct pmud_error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		const struct store_file file = file_with(suffixes[i]);
		struct stat status;

		if (fstatat(directory->fd, file.name, &status, 0) == 0 && (status.st_mode & 0077) &&
		    fchmodat(directory->fd, file.name, 0600, 0) < 0)
			return error_set(error, error_errno(),
			                 "%s/%s cannot be closed to others: %m", directory->path,
			                 file.name);
	}
	return 0;
}

static int open_database(struct store_directory *directory, struct pmud_error *error)
{
	_cleanup_free_ char *path = text_format("%s/" HISTORY_FILE_NAME, directory->path);
	const uint64_t size = store_directory_size(directory, "");
	int r = path ? history_db_open(path, HISTORY_WRITE_STORE, &directory->db, error)
	             : error_oom(error);

	/* A full disk has the store opened again and again, and does it no damage. */
	if (r >= 0 && !directory->checked && size <= CHECKED_SIZE_MAX &&
	    store_directory_check(directory) == -EBADMSG) {
		history_db_free(TAKE(directory->db));
		r = error_set(error, -EBADMSG, "%s is damaged", path);
	}
	if (r < 0)
		return r;

	directory->checked = true;
	directory->created |= size == 0;
	r = close_to_others(directory, error);
	if (r < 0)
		history_db_free(TAKE(directory->db));
	return r;
}

int store_directory_open(struct store_directory *directory, struct pmud_error *error)
{
	int has_moved = false;

	if (directory->fd >= 0 && !is_same_directory(directory))
		store_directory_deinit(directory);
	if (directory->db)
		sqlite3_file_control(directory->db->sql, "main", SQLITE_FCNTL_HAS_MOVED,
		                     &has_moved);
	if (has_moved)
		store_directory_close(directory);
	if (directory->db)
		return 0;

	int r = directory->fd >= 0 ? 0 : lock(directory, error);

	if (r >= 0)
		r = open_database(directory, error);
	if (r == -EBADMSG && set_aside(directory) == 0)
		r = open_database(directory, error);
	return r;
}
