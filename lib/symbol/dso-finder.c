#include "lib/symbol/dso-finder.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/sample/cursor.h"
#include "lib/symbol/build-id.h"
#include "lib/symbol/public-file.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define GONE "it was overwritten, or gone before pmud could open it"

struct search {
	const struct finder *finder;
	/* What a candidate must have, unless its size is 0. */
	struct build_id build_id;
	/* Of the candidate that was taken. */
	int fd;
	struct elf_identity identity;
	/* Why the first candidate that exists was refused. */
	struct pmud_error refusal;
	bool is_unverified;
};

void found_files_deinit(struct found_files *found)
{
	closep(&found->fd);
	closep(&found->debug_fd);
}

/* Opening a device or a FIFO that a recording names could block, or do worse. */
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

/* perf keeps a copy of every file that it has recorded samples in. */
static int open_in_perf_cache(const struct search *search, const char *name)
{
	const struct build_id_text id = build_id_text(&search->build_id);
	const char *home = secure_getenv("HOME");

	if (!home || search->build_id.size == 0 || search->finder->source->is_live)
		return -ENOENT;
	return open_regular("%s/.debug/.build-id/%.2s/%s/%s", home, id.text, id.text + 2, name);
}

static bool refuse(struct search *search, const char *reason)
{
	if (search->refusal.message[0] == '\0')
		error_format(&search->refusal, "%s", reason);
	return false;
}

/* Takes over the candidate, which may be a negative errno. */
static bool offer(struct search *search, int candidate)
{
	const struct parser_request request = { .job = HELPER_IDENTIFY };
	_cleanup_(buffer_deinit) struct buffer reply = {};
	_cleanup_close_ int fd = candidate;
	struct elf_identity *identity = &search->identity;
	struct pmud_error error;

	if (fd == -EBADFD)
		return refuse(search, "it is not a regular file");
	if (fd < 0)
		return fd != -ENOENT && fd != -ENOTDIR && refuse(search, strerror(-fd));
	if (parser_client_call(search->finder->child, &request, fd, -1, NULL, &reply, &error) < 0)
		return refuse(search, error.message);
	if (reply.length != sizeof(*identity))
		return refuse(search, "the parser crashed");

	memcpy(identity, reply.data, sizeof(*identity));
	identity->facts.build_id.size = MIN(identity->facts.build_id.size, BUILD_ID_SIZE_MAX);
	identity->debug_link[sizeof(identity->debug_link) - 1] = '\0';
	if (search->build_id.size > 0 &&
	    !build_id_equal(&search->build_id, &identity->facts.build_id))
		return refuse(search, "the build-id here is not the recorded one");
	search->fd = take_fd(&fd);
	return true;
}

/* Why the daemon has nothing of a file, from what the source's open_file() returned. */
static const char *explain_loss(int code, const char *otherwise)
{
	switch (code) {
	case -ETIMEDOUT:
		return "its file system or its process did not answer in time";
	case -ECANCELED:
	case -EINPROGRESS:
		return "pmud has not finished reading it; ask again";
	case -ENOSPC:
		return "its symbols were dropped to stay within SymbolMemoryMax=";
	case -EFBIG:
		return "its symbols would take over half of SymbolMemoryMax=";
	case -ENOBUFS:
		return "it was gone before its turn came, with too many files waiting to be read";
	case -EKEYREJECTED:
		return "its process had exited, and on btrfs or an overlay the path alone is "
		       "trusted only for a file that every user can reach and read";
	case -ENOTUNIQ:
		return "several processes had that PID";
	case -ECHILD:
		return "the process that was reading it could not start, or was killed";
	case -EBADMSG:
		return "the parser could not read it";
	case -ENOEXEC:
		return "it is not an ELF file";
	case -ETIME:
		return "parsing took too long";
	case -EPIPE:
		return "the parser crashed";
	case -ENOENT:
	case -ESTALE:
		return otherwise;
	default:
		return strerror(-code);
	}
}

static int open_supplied(const struct finder *finder, const struct dso *file)
{
	struct record_source *source = finder->source;

	return source->open_file ? source->open_file(source, file) : -ENOENT;
}

/* A recording that does not say where it was made gets the benefit of the doubt. */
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

static uint64_t stamp_ns(struct timespec stamp)
{
	return (uint64_t)stamp.tv_sec * NS_PER_S + (uint64_t)stamp.tv_nsec;
}

static bool is_recorded_inode(int fd, const struct stat *status, const struct dso *file)
{
	/* The request is declared with a long, and file systems write an int. */
	uint32_t generation[2] = {};

	/* overlayfs may put a layer's number into the upper bits, and tells no generation. */
	return (uint32_t)status->st_ino == (uint32_t)file->inode &&
	       (file->generation == 0 || ioctl(fd, FS_IOC_GETVERSION, generation) < 0 ||
	        generation[0] == file->generation);
}

/*
 * 'perf inject --jit' makes a file of each compiled function while it writes the recording, and
 * gives its mapping the generation 1, whatever the inode's is.
 */
static bool is_made_by_inject(const struct dso *file)
{
	return file->generation == 1 && text_after(basename(file->path), "jitted-");
}

/* For want of a build-id: why the file at the recorded path cannot be the mapped one, or NULL. */
static const char *objection(const struct record_source *source, const struct dso *file, int fd,
                             const struct stat *status)
{
	if (is_made_by_inject(file) ? status->st_ino != file->inode
	    : file->inode != 0      ? !is_recorded_inode(fd, status, file)
	                            : !is_from_this_host(source))
		return "no build-id was recorded, and the file here is another";
	if (stamp_ns(status->st_mtim) > source->ended_ns)
		return "no build-id was recorded, and the file has been written since";
	return NULL;
}

/* perf reads the build-ids in its header when it ends, so those vouch only for that moment. */
static bool may_have_changed(const struct record_source *source, const struct dso *file,
                             const struct stat *status)
{
	/* The ctime also sees through cp -p, but moves when perf links the file into its cache. */
	const uint64_t changed_ns =
		stamp_ns(status->st_nlink > 1 ? status->st_mtim : status->st_ctim);

	return changed_ns > source->begun_ns && !is_made_by_inject(file) &&
	       (file->build_id.size == 0 || (file->inode != 0 && changed_ns <= source->ended_ns));
}

static bool offer_path(struct search *search, const struct dso *file)
{
	const struct record_source *source = search->finder->source;
	struct stat status;

	if (source->paths_are_foreign || *file->path != '/')
		return false;

	_cleanup_close_ int fd = open_regular("%s", file->path);
	const bool can_tell = fd >= 0 && source->hostname && fstat(fd, &status) == 0;
	const char *reason =
		can_tell && file->build_id.size == 0 ? objection(source, file, fd, &status) : NULL;

	if (reason)
		return refuse(search, reason);
	if (!offer(search, take_fd(&fd)))
		return false;
	search->is_unverified = can_tell && may_have_changed(source, file, &status);
	return true;
}

static bool offer_binary(struct search *search, const struct dso *file)
{
	const char *binary = search->finder->binary;
	const bool has_its_name = binary && text_equal(basename(binary), basename(file->path));
	const struct pmud_error refusal = search->refusal;

	if (!binary || (!has_its_name && file->build_id.size == 0))
		return false;
	if (offer(search, open_regular("%s", binary)))
		return true;
	if (!has_its_name)
		search->refusal = refusal;
	return false;
}

static int open_own_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel hands it over. */
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	_cleanup_close_ int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0 ||
	    write(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) < 0)
		return -ENOENT;
	return take_fd(&fd);
}

static bool offer_supplied(struct search *search, const struct dso *file)
{
	const int fd = open_supplied(search->finder, file);

	if (fd < 0 && fd != -ENOENT)
		return refuse(search, explain_loss(fd, GONE));
	return offer(search, fd);
}

static bool find_elf(struct search *search, const struct dso *file)
{
	const struct finder *finder = search->finder;

	if (file->kind == DSO_VDSO)
		return ((file->build_id.size > 0 || is_from_this_kernel(finder->source)) &&
		        offer(search, open_own_vdso())) ||
		       offer(search, open_in_perf_cache(search, "vdso"));
	return offer_binary(search, file) || offer_supplied(search, file) ||
	       offer_path(search, file) || offer(search, open_in_perf_cache(search, "elf"));
}

/* A tenant can give its own program any build-id, so it gets only what every user can read. */
static int open_installed_debug_file(const struct record_source *source, const char *id)
{
	_cleanup_free_ char *path =
		text_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
	_cleanup_free_ char *target = path ? realpath(path, NULL) : NULL;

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

/* Where gdb looks. Only a file with the same build-id will do. */
static int open_debug_file(const struct search *found, const struct dso *file)
{
	struct search search = { found->finder, found->identity.facts.build_id, .fd = -1 };
	const struct build_id_text id = build_id_text(&search.build_id);
	const char *link = found->identity.debug_link;
	const int folder = (int)(basename(file->path) - file->path);

	if (search.build_id.size == 0)
		return -1;
	if (offer(&search, open_installed_debug_file(found->finder->source, id.text)) ||
	    offer(&search, open_in_perf_cache(&search, "debug")))
		return search.fd;
	if (*link == '\0' || strchr(link, '/') || found->finder->source->paths_are_foreign)
		return -1;
	if (!offer(&search, open_regular("%.*s%s", folder, file->path, link)) &&
	    !offer(&search, open_regular("%.*s.debug/%s", folder, file->path, link)))
		offer(&search, open_regular(DEBUG_FOLDER "%.*s%s", folder, file->path, link));
	return search.fd;
}

struct build_id build_id_of_kernel(void)
{
	_cleanup_free_ char *bytes = NULL;
	struct cursor notes = {};
	struct build_id id = {};

	if (file_read(AT_FDCWD, "/sys/kernel/notes", 1 << 16, &bytes, &notes.left) < 0)
		return id;
	for (notes.at = (const uint8_t *)bytes; notes.left > 0 && id.size == 0;) {
		const uint64_t name_size = cursor_u32(&notes);
		const uint64_t size = cursor_u32(&notes);
		const uint32_t type = cursor_u32(&notes);
		const char *name = cursor_take(&notes, (name_size + 3) / 4, 4);
		const uint8_t *content = cursor_take(&notes, (size + 3) / 4, 4);

		if (name && content && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0) {
			id.size = (uint8_t)MIN(size, BUILD_ID_SIZE_MAX);
			memcpy(id.bytes, content, id.size);
		}
	}
	return id;
}

int finder_open_kallsyms_copy(const struct finder *finder, const struct dso *kernel)
{
	return open_in_perf_cache(&(struct search){ finder, kernel->build_id, .fd = -1 },
	                          "kallsyms");
}

static int open_kallsyms(const struct finder *finder, const struct dso *kernel,
                         struct pmud_error *error)
{
	const struct build_id running = build_id_of_kernel();
	const bool is_running = kernel->build_id.size > 0 && running.size > 0
	                                ? build_id_equal(&kernel->build_id, &running)
	                                : is_from_this_kernel(finder->source);
	int fd = open_supplied(finder, kernel);

	if (fd < 0)
		fd = is_running ? open_regular("/proc/kallsyms")
		                : finder_open_kallsyms_copy(finder, kernel);
	if (fd >= 0)
		return fd;
	if (is_running)
		return error_set(error, fd, "/proc/kallsyms: %s", strerror(-fd));
	if (kernel->build_id.size == 0 && !finder->source->kernel_release)
		return error_set(error, fd, "the recording does not say which kernel it was");
	return error_set(error, fd, "the recorded kernel is not the running one");
}

static int open_perf_map(const struct finder *finder, const struct dso *file,
                         struct pmud_error *error)
{
	int fd = open_supplied(finder, file);

	if (fd < 0 && !finder->source->paths_are_foreign && is_from_this_host(finder->source))
		fd = open_regular("%s", file->path);
	if (fd >= 0)
		return fd;
	return error_set(error, fd, "%s",
	                 finder->source->is_live
	                         ? explain_loss(fd, "pmud found no such map while the process ran")
	                         : "the JIT compiler left no such map here");
}

int finder_open(const struct finder *finder, const struct dso *file, struct found_files *ret,
                struct pmud_error *error)
{
	struct search search = { finder, file->build_id, .fd = -1 };

	if (file->kind == DSO_KERNEL || file->kind == DSO_JIT) {
		ret->fd = file->kind == DSO_JIT ? open_perf_map(finder, file, error)
		                                : open_kallsyms(finder, file, error);
		return MIN(ret->fd, 0);
	}
	if (file->generation == RECORD_GENERATION_LOST)
		return error_set(error, -ESTALE, "%s",
		                 explain_loss(open_supplied(finder, file), GONE));
	if (!find_elf(&search, file)) {
		refuse(&search, "not found on this host");
		return error_set(error, -ENOENT, "%s", search.refusal.message);
	}
	ret->fd = search.fd;
	ret->facts = search.identity.facts;
	ret->debug_fd = open_debug_file(&search, file);
	ret->is_stripped = search.identity.is_stripped && ret->debug_fd < 0;
	ret->is_unverified = search.is_unverified;
	return 0;
}

int dso_finder_identify(const char *path, struct elf_info *ret, struct pmud_error *error)
{
	_cleanup_(parser_client_deinit) struct parser_client child = {};
	const struct finder finder = { .child = &child };
	struct search search = { .finder = &finder, .fd = -1 };

	if (!offer(&search, open_regular("%s", path))) {
		refuse(&search, strerror(ENOENT));
		return error_set(error, -ENOEXEC, "%s: %s", path, search.refusal.message);
	}
	closep(&search.fd);
	*ret = search.identity.facts;
	return 0;
}
