#include "daemon/names/reader/engine-files.h"

#include "daemon/names/reader/engine-json.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/sandbox.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define DOCKER_DIRECTORY "/var/lib/docker/containers"
#define DOCKER_CONFIG "config.v2.json"

/* Each storage driver has a directory. The volatile file is for containers that were given --rm. */
#define PODMAN_FILES(driver)                                                 \
	"/var/lib/containers/storage/" driver "-containers/containers.json", \
		"/var/lib/containers/storage/" driver "-containers/volatile-containers.json"

enum {
	FILE_SIZE_MAX = 64 * 1024 * 1024,
	PARSE_SECONDS_MAX = 10
};

static const char *const podman_paths[N_PODMAN_FILES] = {
	PODMAN_FILES("overlay"),
	PODMAN_FILES("btrfs"),
	PODMAN_FILES("zfs"),
	PODMAN_FILES("vfs"),
	/* With --transient-store. */
	"/run/containers/storage/overlay-containers/volatile-containers.json",
};

struct engine_file {
	int directory_fd;
	const char *name;
	struct file_version *version;
	engine_json_parser parse;
	struct wanted_names *wanted;
	/* The one container that the file is about. NULL if it lists them all. */
	struct wanted_name *item;
};

static void send_container(const struct engine_container *container, void *userdata)
{
	const struct engine_file *file = userdata;

	if ((file->item || wanted_names_next(file->wanted, container->id, NULL)) &&
	    write(STDIN_FILENO, container, sizeof(*container)) < 0)
		_exit(errno);
}

/* In the child. It is mapped before the sandbox closes it, and no byte is touched until then. */
static int parse_confined(const struct engine_file *file, int fd, size_t size, int socket_fd)
{
	const char *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(PARSE_SECONDS_MAX);
	if (mapped == MAP_FAILED || dup2(socket_fd, STDIN_FILENO) < 0)
		return error_errno();

	const int r = sandbox_enter(NULL);

	if (r < 0)
		return r;

	/* The parser needs a text that does not change under it, and that ends with a NUL. */
	_cleanup_free_ char *text = malloc(size + 1);

	if (!text)
		return -ENOMEM;
	*(char *)mempcpy(text, mapped, size) = '\0';
	return file->parse(text, size, send_container, (void *)file);
}

static void take_names(struct wanted_name *item, const struct engine_container *container)
{
	if (item->request.type == NAME_REQUEST_CONTAINER && !item->is_named_by_kubelet)
		wanted_name_set(item, NAME_CONTAINER, container->name);
	wanted_name_set(item, NAME_IMAGE, container->image);
}

static void receive_containers(const struct engine_file *file, int fd)
{
	struct engine_container container;

	while (read(fd, &container, sizeof(container)) == sizeof(container)) {
		container.id[CONTAINER_ID_LENGTH] = '\0';
		container.name[CONTAINER_NAME_MAX] = '\0';
		container.image[CONTAINER_NAME_MAX] = '\0';
		if (file->item)
			take_names(file->item, &container);
		else if (strlen(container.id) == CONTAINER_ID_LENGTH)
			WANTED_NAMES_FOREACH(item, file->wanted, container.id)
				take_names(item, &container);
	}
}

static int parse_in_child(const struct engine_file *file, int fd, size_t size)
{
	int ends[2];
	int status = 0;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
		return error_errno();

	_cleanup_close_ int ours = ends[0];
	_cleanup_close_ int theirs = ends[1];
	const pid_t pid = fork();

	if (pid < 0)
		return error_errno();
	if (pid == 0)
		_exit(-parse_confined(file, fd, size, theirs));
	closep(&theirs);
	receive_containers(file, ours);
	closep(&ours);
	if (waitpid(pid, &status, 0) < 0)
		return error_errno();
	if (WIFEXITED(status))
		return -WEXITSTATUS(status);
	return WTERMSIG(status) == SIGALRM ? -ETIME : -EBADMSG;
}

static int read_file(const struct engine_file *file)
{
	struct stat status;

	/* Merely to open a device can have an effect. */
	if (fstatat(file->directory_fd, file->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return error_errno();
	if (!S_ISREG(status.st_mode))
		return -EBADFD;
	if (!file_version_update(file->version, &status) && (file->item || !file->wanted->has_new))
		return 0;

	_cleanup_close_ int fd = openat(file->directory_fd, file->name,
	                                O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	if (fd < 0 || fstat(fd, &status) < 0) {
		file->version->hash = 0;
		return error_errno();
	}
	if (!S_ISREG(status.st_mode))
		return -EBADFD;
	if (status.st_size > FILE_SIZE_MAX)
		return -EFBIG;

	const int r = status.st_size > 0 ? parse_in_child(file, fd, (size_t)status.st_size) : 0;

	if (error_is_shortage(r) || r == -EAGAIN)
		file->version->hash = 0;
	return r;
}

static void read_docker_config(int containers_fd, struct wanted_name *item)
{
	_cleanup_close_ int fd =
		openat(containers_fd, item->request.id, O_PATH | O_DIRECTORY | O_NOFOLLOW);
	const struct engine_file file = { fd, DOCKER_CONFIG, &item->docker_config,
		                          engine_json_parse_docker, .item = item };
	const int r = fd < 0 ? error_errno() : read_file(&file);
	char path[PATH_MAX];

	snprintf(path, sizeof(path), DOCKER_DIRECTORY "/%s/" DOCKER_CONFIG, item->request.id);
	file_version_report(&item->docker_config, path, r);
}

void engine_files_read(struct engine_files *files, struct wanted_names *wanted)
{
	_cleanup_close_ int docker_fd = open(DOCKER_DIRECTORY, O_RDONLY | O_DIRECTORY);

	file_version_report(&files->docker, DOCKER_DIRECTORY, docker_fd < 0 ? error_errno() : 0);
	for (size_t i = 0; docker_fd >= 0 && i < wanted->count; i++)
		if (wanted->items[i].request.type != NAME_REQUEST_POD)
			read_docker_config(docker_fd, &wanted->items[i]);

	for (size_t i = 0; i < N_PODMAN_FILES; i++) {
		const struct engine_file file = { AT_FDCWD, podman_paths[i], &files->podman[i],
			                          engine_json_parse_podman, .wanted = wanted };

		file_version_report(file.version, file.name, read_file(&file));
	}
}
