#include "lib/symbol/dso-finder.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/symbol/build-id.h"
#include "lib/symbol/own-vdso.h"
#include "lib/symbol/public-file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define FILE_GONE "it was overwritten, or gone before pmud could open it"
#define PERF_MAP_REMEDY \
	"; for one, use node --perf-basic-prof, jcmd PID Compiler.perfmap or python -X perf"
#define STILL_READING "pmud has not finished reading it; ask again"

/* The search for one file among several candidates. */
struct dso_search {
	const struct dso_finder *finder;
	/* The build-id that a candidate must have, unless its size is 0. */
	struct build_id build_id;
	/* The accepted candidate. */
	int fd;
	struct elf_identity identity;
	/* Why the first candidate that exists was rejected. */
	struct pmud_error rejection;
	bool is_unverified;
};

void dso_files_deinit(struct dso_files *files)
{
	closep(&files->fd);
	closep(&files->debug_fd);
	closep(&files->supplement_fd);
}

/*
 * Opens only a regular file, and fails with -EBADFD for any other. Opening a device or FIFO that a
 * recording names could block, or have side effects.
 */
__attribute__((format(printf, 1, 2))) static int open_regular(const char *format, ...)
{
	_cleanup_free_ char *path = NULL;
	struct stat status;
	char link[32];
	va_list arguments;

	va_start(arguments, format);
	path = text_vformat(format, arguments);
	va_end(arguments);

	_cleanup_close_ int handle = path ? open(path, O_PATH | O_CLOEXEC) : -1;

	if (handle < 0 || fstat(handle, &status) < 0)
		return error_errno();
	if (!S_ISREG(status.st_mode))
		return -EBADFD;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);

	const int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? error_errno() : fd;
}

/* perf's build-id cache has a copy of every file in which it has recorded samples. */
static int open_in_perf_cache(const struct dso_search *search, const char *name)
{
	const struct build_id_text id = build_id_text(&search->build_id);
	const char *home = secure_getenv("HOME");

	if (!home || search->build_id.size == 0 || search->finder->source->is_live)
		return -ENOENT;
	return open_regular("%s/.debug/.build-id/%.2s/%s/%s", home, id.text, id.text + 2, name);
}

static bool reject(struct dso_search *search, const char *reason)
{
	if (search->rejection.message[0] == '\0')
		error_format(&search->rejection, "%s", reason);
	return false;
}

/*
 * Accepts the candidate if it is an ELF file with the right build-id, and otherwise closes it. The
 * candidate may be a negative errno.
 */
static bool try_candidate(struct dso_search *search, int candidate)
{
	const struct parser_request request = { .op = PARSER_IDENTIFY };
	_cleanup_(buffer_deinit) struct buffer reply = {};
	_cleanup_close_ int fd = candidate;
	struct elf_identity *identity = &search->identity;
	struct pmud_error error;

	if (fd == -EBADFD)
		return reject(search, "it is not a regular file");
	if (fd == -ENOENT || fd == -ENOTDIR)
		return false;
	if (fd < 0)
		return reject(search, strerror(-fd));
	if (parser_client_call(search->finder->parser, &request, fd, -1, NULL, &reply, &error) < 0)
		return reject(search, error.message);
	if (reply.length != sizeof(*identity))
		return reject(search, "the parser crashed");

	memcpy(identity, reply.data, sizeof(*identity));
	identity->info.build_id.size = MIN(identity->info.build_id.size, BUILD_ID_SIZE_MAX);
	identity->supplement_id.size = MIN(identity->supplement_id.size, BUILD_ID_SIZE_MAX);
	identity->debug_link[sizeof(identity->debug_link) - 1] = '\0';
	identity->supplement_link[sizeof(identity->supplement_link) - 1] = '\0';
	if (search->build_id.size > 0 &&
	    !build_id_equal(&search->build_id, &identity->info.build_id))
		return reject(search, "the build-id here is not the recorded one");
	search->fd = take_fd(&fd);
	return true;
}

/* What the errors of the daemon's open_file() mean. */
static const char *const open_errors[] = {
	[ETIMEDOUT] = "its file system or its process did not answer in time",
	[ECANCELED] = STILL_READING,
	[EINPROGRESS] = STILL_READING,
	[ENOSPC] = "its symbols were dropped to stay within SymbolMemoryMax=",
	[EFBIG] = "its symbols would take over half of SymbolMemoryMax=",
	[ENOBUFS] = "it was gone before its turn came, with too many files waiting to be read",
	[EKEYREJECTED] = ("its process had exited, and on btrfs or an overlay the path alone is "
	                  "trusted only for a file that every user can reach and read"),
	[ENOTUNIQ] = "several processes had that PID",
	[ECHILD] = "the process that was reading it could not start, or was killed",
	[EBADMSG] = "the parser could not read it",
	[ENOEXEC] = "it is not an ELF file",
	[ETIME] = "parsing took too long",
	[EPIPE] = "the parser crashed",
};

static const char *describe_open_error(int code, const char *if_missing)
{
	const size_t number = (size_t)-code;

	if (code == -ENOENT || code == -ESTALE)
		return if_missing;
	return number < ARRAY_SIZE(open_errors) && open_errors[number] ? open_errors[number]
	                                                               : strerror(-code);
}

static int open_from_source(const struct dso_finder *finder, const struct dso *dso)
{
	struct record_source *source = finder->source;

	return source->open_file ? source->open_file(source, dso) : -ENOENT;
}

/* A recording without a host name is assumed to be from this host. */
static bool is_from_this_host(const struct record_source *source)
{
	struct utsname host;

	return source->is_live || !source->hostname ||
	       (uname(&host) == 0 && text_equal(host.nodename, source->hostname));
}

static bool is_from_this_kernel(const struct record_source *source)
{
	struct utsname host;

	return source->is_live ||
	       (is_from_this_host(source) && source->kernel_release && uname(&host) == 0 &&
	        text_equal(host.release, source->kernel_release));
}

static uint64_t timespec_ns(struct timespec stamp)
{
	return (uint64_t)stamp.tv_sec * NS_PER_S + (uint64_t)stamp.tv_nsec;
}

static bool is_recorded_inode(int fd, const struct stat *status, const struct dso *dso)
{
	/* FS_IOC_GETVERSION is declared with a long, but file systems write an int. */
	uint32_t generation[2] = {};

	/* overlayfs may put a layer's number in the upper bits, and reports no generation. */
	return (uint32_t)status->st_ino == (uint32_t)dso->inode &&
	       (dso->generation == 0 || ioctl(fd, FS_IOC_GETVERSION, generation) < 0 ||
	        generation[0] == dso->generation);
}

/*
 * 'perf inject --jit' creates a file for each compiled function while it writes the recording, and
 * gives its mmap record the generation 1, whatever the inode's is.
 */
static bool is_made_by_inject(const struct dso *dso)
{
	return dso->generation == 1 && text_after(basename(dso->path), "jitted-");
}

/* For a DSO without a build-id: why the file at its path cannot be the mapped one, or NULL. */
static const char *why_not_same_file(const struct record_source *source, const struct dso *dso,
                                     int fd, const struct stat *status)
{
	bool is_same = false;

	if (is_made_by_inject(dso))
		is_same = status->st_ino == dso->inode;
	else
		is_same = dso->inode != 0 ? is_recorded_inode(fd, status, dso)
		                          : is_from_this_host(source);
	if (!is_same)
		return "no build-id was recorded, and the file here is another";
	if (timespec_ns(status->st_mtim) > source->ended_ns)
		return "no build-id was recorded, and the file has been written since";
	return NULL;
}

/*
 * Whether the file may have been overwritten after it was mapped. perf reads the build-ids for its
 * header when it exits, so those only prove what the file was at that moment.
 */
static bool may_have_changed(const struct record_source *source, const struct dso *dso,
                             const struct stat *status)
{
	/*
	 * Unlike the mtime, the ctime reveals an overwrite by cp -p. But it also changes when perf
	 * hard-links the file into its cache, so the mtime is used for a file with several links.
	 */
	const uint64_t changed_ns =
		timespec_ns(status->st_nlink > 1 ? status->st_mtim : status->st_ctim);

	return changed_ns > source->begun_ns && !is_made_by_inject(dso) &&
	       (dso->build_id.size == 0 || (dso->inode != 0 && changed_ns <= source->ended_ns));
}

static bool try_path(struct dso_search *search, const struct dso *dso)
{
	const struct record_source *source = search->finder->source;
	struct stat status;

	if (source->paths_are_foreign || *dso->path != '/')
		return false;

	_cleanup_close_ int fd = open_regular("%s", dso->path);
	const bool can_check = fd >= 0 && source->hostname && fstat(fd, &status) == 0;
	const char *reason = can_check && dso->build_id.size == 0
	                             ? why_not_same_file(source, dso, fd, &status)
	                             : NULL;

	if (reason)
		return reject(search, reason);
	if (!try_candidate(search, take_fd(&fd)))
		return false;
	search->is_unverified = can_check && may_have_changed(source, dso, &status);
	return true;
}

/* Tries the user's --binary. Its rejection is reported only if it has the DSO's name. */
static bool try_binary(struct dso_search *search, const struct dso *dso)
{
	const char *binary = search->finder->binary;
	const bool has_its_name = binary && text_equal(basename(binary), basename(dso->path));
	const struct pmud_error rejection = search->rejection;

	if (!binary || (!has_its_name && dso->build_id.size == 0))
		return false;
	if (try_candidate(search, open_regular("%s", binary)))
		return true;
	if (!has_its_name)
		search->rejection = rejection;
	return false;
}

static bool try_source(struct dso_search *search, const struct dso *dso)
{
	const int fd = open_from_source(search->finder, dso);

	if (fd < 0 && fd != -ENOENT)
		return reject(search, describe_open_error(fd, FILE_GONE));
	return try_candidate(search, fd);
}

static bool try_download(struct dso_search *search, bool is_debug_file)
{
	const struct record_source *source = search->finder->source;
	const int fd = source->download && search->build_id.size > 0
	                       ? source->download(&search->build_id, is_debug_file)
	                       : -ENOENT;

	return fd >= 0 && try_candidate(search, fd);
}

static bool find_elf(struct dso_search *search, const struct dso *dso)
{
	const struct dso_finder *finder = search->finder;

	if (dso->kind == DSO_VDSO)
		return ((dso->build_id.size > 0 || is_from_this_kernel(finder->source)) &&
		        try_candidate(search, own_vdso_open())) ||
		       try_candidate(search, open_in_perf_cache(search, "vdso"));
	return try_binary(search, dso) || try_source(search, dso) || try_path(search, dso) ||
	       try_candidate(search, open_in_perf_cache(search, "elf")) ||
	       try_download(search, false);
}

/*
 * An unprivileged client can give its own program any build-id, so it gets only the debug files
 * that every user can read.
 */
static int open_installed_file(const struct record_source *source, const char *path)
{
	_cleanup_free_ char *target = realpath(path, NULL);

	if (!target)
		return error_errno();
	if (source->hides_kernel) {
		_cleanup_close_ int root = open("/", O_PATH | O_CLOEXEC);
		_cleanup_close_ int fd = public_file_open(root, target);

		if (fd < 0)
			return fd;
	}
	return open_regular("%s", target);
}

static bool try_installed_debug_file(struct dso_search *search)
{
	const struct build_id_text id = build_id_text(&search->build_id);
	char path[sizeof(DEBUG_DIRECTORY "/.build-id//.debug") + sizeof(id)];

	snprintf(path, sizeof(path), DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id.text,
	         id.text + 2);
	return try_candidate(search, open_installed_file(search->finder->source, path));
}

static bool try_debug_link(struct dso_search *search, const struct dso *dso, const char *link)
{
	const int length = (int)(basename(dso->path) - dso->path);

	if (*link == '\0' || strchr(link, '/') || search->finder->source->paths_are_foreign)
		return false;
	return try_candidate(search, open_regular("%.*s%s", length, dso->path, link)) ||
	       try_candidate(search, open_regular("%.*s.debug/%s", length, dso->path, link)) ||
	       try_candidate(search,
	                     open_regular(DEBUG_DIRECTORY "%.*s%s", length, dso->path, link));
}

static bool try_supplement_link(struct dso_search *search, const char *link)
{
	const struct record_source *source = search->finder->source;

	return *link == '/' &&
	       (!source->paths_are_foreign || text_after(link, DEBUG_DIRECTORY "/")) &&
	       try_candidate(search, open_installed_file(source, link));
}

/* Looks where gdb does, and accepts only files with the right build-ids. */
static void open_debug_files(const struct dso_search *found, const struct dso *dso,
                             struct dso_files *ret)
{
	struct dso_search debug = { found->finder, found->identity.info.build_id, .fd = -1 };

	if (debug.build_id.size == 0 ||
	    !(try_installed_debug_file(&debug) ||
	      try_candidate(&debug, open_in_perf_cache(&debug, "debug")) ||
	      try_debug_link(&debug, dso, found->identity.debug_link) ||
	      (found->identity.is_stripped && dso->kind == DSO_FILE && try_download(&debug, true))))
		return;
	ret->debug_fd = debug.fd;

	struct dso_search supplement = { found->finder, debug.identity.supplement_id, .fd = -1 };

	if (supplement.build_id.size > 0 &&
	    (try_installed_debug_file(&supplement) ||
	     try_supplement_link(&supplement, debug.identity.supplement_link) ||
	     try_download(&supplement, true)))
		ret->supplement_fd = supplement.fd;
}

int dso_finder_open_kallsyms_copy(const struct dso_finder *finder, const struct dso *kernel)
{
	return open_in_perf_cache(&(struct dso_search){ finder, kernel->build_id, .fd = -1 },
	                          "kallsyms");
}

static int open_kallsyms(const struct dso_finder *finder, const struct dso *kernel,
                         struct pmud_error *error)
{
	const struct build_id running = build_id_of_kernel();
	const bool is_running = kernel->build_id.size > 0 && running.size > 0
	                                ? build_id_equal(&kernel->build_id, &running)
	                                : is_from_this_kernel(finder->source);
	int fd = open_from_source(finder, kernel);

	if (fd < 0)
		fd = is_running ? open_regular("/proc/kallsyms")
		                : dso_finder_open_kallsyms_copy(finder, kernel);
	if (fd >= 0)
		return fd;
	if (is_running)
		return error_set(error, fd, "/proc/kallsyms: %s", strerror(-fd));
	if (kernel->build_id.size == 0 && !finder->source->kernel_release)
		return error_set(error, fd, "the recording does not say which kernel it was");
	return error_set(error, fd, "the recorded kernel is not the running one");
}

static int open_perf_map(const struct dso_finder *finder, const struct dso *dso,
                         struct pmud_error *error)
{
	int fd = open_from_source(finder, dso);

	if (fd < 0 && !finder->source->paths_are_foreign && is_from_this_host(finder->source))
		fd = open_regular("%s", dso->path);
	if (fd >= 0)
		return fd;
	return error_set(
		error, fd, "%s",
		finder->source->is_live
			? describe_open_error(
				  fd,
				  "pmud found no such map while the process ran" PERF_MAP_REMEDY)
			: "the JIT compiler left no such map here" PERF_MAP_REMEDY);
}

int dso_finder_open(const struct dso_finder *finder, const struct dso *dso, struct dso_files *ret,
                    struct pmud_error *error)
{
	struct dso_search search = { finder, dso->build_id, .fd = -1 };

	if (dso->kind == DSO_KERNEL || dso->kind == DSO_JIT) {
		ret->fd = dso->kind == DSO_JIT ? open_perf_map(finder, dso, error)
		                               : open_kallsyms(finder, dso, error);
		return MIN(ret->fd, 0);
	}
	if (dso->generation == RECORD_GENERATION_LOST)
		return error_set(error, -ESTALE, "%s",
		                 describe_open_error(open_from_source(finder, dso), FILE_GONE));
	if (!find_elf(&search, dso)) {
		reject(&search, "not found on this host");
		return error_set(error, -ENOENT, "%s", search.rejection.message);
	}
	ret->fd = search.fd;
	ret->info = search.identity.info;
	open_debug_files(&search, dso, ret);
	ret->is_stripped = search.identity.is_stripped && ret->debug_fd < 0;
	ret->is_unverified = search.is_unverified;
	return 0;
}

int dso_finder_identify(const char *path, struct elf_info *ret, struct pmud_error *error)
{
	_cleanup_(parser_client_deinit) struct parser_client parser = {};
	const struct dso_finder finder = { .parser = &parser };
	struct dso_search search = { .finder = &finder, .fd = -1 };

	if (!try_candidate(&search, open_regular("%s", path))) {
		reject(&search, strerror(ENOENT));
		return error_set(error, -ENOEXEC, "%s: %s", path, search.rejection.message);
	}
	closep(&search.fd);
	*ret = search.identity.info;
	return 0;
}
