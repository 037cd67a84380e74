#include "daemon/sample/reader/debug-file.h"

#include "daemon/sample/protocol/proc-maps.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/symbol/build-id.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>

#define BUILD_ID_DIRECTORY "/usr/lib/debug/.build-id"

/* The process's own root, or else that of another in its cgroup, or else its ancestor's. */
static int open_root(const struct dso_request *wanted)
{
	const uint32_t tasks[] = { wanted->roots[0], wanted->roots[1], wanted->roots[3],
		                   wanted->roots[2] };
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(tasks); i++)
		if (tasks[i] != 0)
			fd = found_file_open_root(tasks[i]);
	return fd;
}

static bool has_own_directory(int root_fd)
{
	_cleanup_close_ int fd = found_file_open_path(root_fd, BUILD_ID_DIRECTORY, O_DIRECTORY);
	struct stat theirs;
	struct stat ours;

	return fd >= 0 && fstat(fd, &theirs) == 0 &&
	       (stat(BUILD_ID_DIRECTORY, &ours) < 0 || ours.st_dev != theirs.st_dev ||
	        ours.st_ino != theirs.st_ino);
}

static bool identify(struct parser_client *parser, const struct found_file *file,
                     struct elf_identity *ret)
{
	const struct parser_request request = { .op = PARSER_IDENTIFY };
	_cleanup_(buffer_deinit) struct buffer reply = {};
	const int fd = found_file_open(file);

	if (fd < 0 || parser_client_call_and_close(parser, &request, fd, &reply) < 0 ||
	    reply.length != sizeof(*ret))
		return false;
	memcpy(ret, reply.data, sizeof(*ret));
	return ret->info.build_id.size > 0 && ret->info.build_id.size <= BUILD_ID_SIZE_MAX;
}

static bool read_path(int fd, char ret[static PATH_MAX])
{
	char link[PROC_PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	const ssize_t size = readlink(link, ret, PATH_MAX - 1);

	ret[MAX(size, 0)] = '\0';
	return size > 0;
}

/* RPM packages install symbolic links by build-id, so the file's true path is checked. */
static bool is_public(int root_fd, const struct found_file *file)
{
	char root[PATH_MAX];
	char path[PATH_MAX];

	if (!read_path(root_fd, root) || !read_path(file->fd, path))
		return false;

	const char *inside = text_after(path, root);

	return inside && found_file_is_public(file, root_fd, inside);
}

static uint64_t key_of(const struct statx *status)
{
	const uint64_t members[] = {
		status->stx_dev_major,
		status->stx_dev_minor,
		status->stx_ino,
		status->stx_size,
		found_file_stamp_ns(status->stx_mtime),
		found_file_stamp_ns(status->stx_ctime),
	};
	uint64_t key = 0;

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		key = hash_add(key, members[i]);
	return key | 1;
}

void debug_file_search(const struct dso_request *wanted, const struct found_file *dso,
                       struct parser_client *parser, struct file_id *id, struct found_file *ret)
{
	_cleanup_(found_file_deinit) struct found_file file = FOUND_FILE_EMPTY;
	_cleanup_close_ int root_fd = open_root(wanted);
	struct elf_identity of_dso;
	struct elf_identity of_file;
	char path[PATH_MAX];

	if (!has_own_directory(root_fd) || !identify(parser, dso, &of_dso) || !of_dso.is_stripped)
		return;

	const struct build_id_text digits = build_id_text(&of_dso.info.build_id);

	snprintf(path, sizeof(path), BUILD_ID_DIRECTORY "/%.2s/%s.debug", digits.text,
	         digits.text + 2);
	if (!found_file_take(&file, found_file_open_path(root_fd, path, 0)) ||
	    !is_public(root_fd, &file) || !identify(parser, &file, &of_file) ||
	    !build_id_equal(&of_dso.info.build_id, &of_file.info.build_id))
		return;
	id->debug_key = key_of(&file.status);
	*ret = (struct found_file){ take_fd(&file.fd), file.status };
}
