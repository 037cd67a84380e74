#include "lib/plan/other-users.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/perf/diagnose.h"

#include <fcntl.h>

enum {
	PROCESSES_NAMED_MAX = 4,
	/* Bounds the scan of /proc, which would take too long on a large host. */
	DESCRIPTORS_SEEN_MAX = 50000,
};

/*
 * A phrase for how the process may be using counters, or NULL. A KVM guest's counters are pinned
 * events that have no descriptor, so any VM counts as a user.
 */
static const char *use_of_counters(int proc_fd, const char *pid, size_t *n_seen)
{
	char path[NAME_MAX + 8];

	snprintf(path, sizeof(path), "%s/fd", pid);

	const int fd = openat(proc_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_cleanup_(closedirp) DIR *dir = fd >= 0 ? fdopendir(fd) : NULL;

	if (!dir && fd >= 0)
		close(fd);
	for (const struct dirent *entry = NULL;
	     dir && ++*n_seen < DESCRIPTORS_SEEN_MAX && (entry = readdir(dir));) {
		char target[32] = {};

		if (readlinkat(fd, entry->d_name, target, sizeof(target) - 1) < 0)
			continue;
		if (text_equal(target, "anon_inode:[perf_event]"))
			return "has perf events open";
		if (text_equal(target, "anon_inode:kvm-vm"))
			return "runs a KVM guest";
	}
	return NULL;
}

static size_t name_processes(struct buffer *out)
{
	_cleanup_(closedirp) DIR *proc = opendir("/proc");
	size_t n_named = 0;
	size_t n_seen = 0;

	for (const struct dirent *entry = NULL; proc && n_named < PROCESSES_NAMED_MAX &&
	                                        n_seen < DESCRIPTORS_SEEN_MAX &&
	                                        (entry = readdir(proc));) {
		_cleanup_free_ char *command = NULL;
		char path[NAME_MAX + 8];
		uint64_t pid = 0;

		snprintf(path, sizeof(path), "%s/comm", entry->d_name);
		/*
		 * PID 1 is skipped because systemd's descriptor store holds pmud's own events
		 * across a restart.
		 */
		if (text_to_u64(entry->d_name, 10, &pid) < 0 || pid == 1 ||
		    pid == (uint64_t)getpid() ||
		    file_read_attribute(dirfd(proc), path, &command) < 0 ||
		    text_equal(command, "pmud"))
			continue;

		const char *what = use_of_counters(dirfd(proc), entry->d_name, &n_seen);

		if (what)
			buffer_printf(out, "%s%s (PID %s) %s", n_named++ > 0 ? ", " : "", command,
			              entry->d_name, what);
	}
	return n_named;
}

void other_users_describe(struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer processes = {};
	const bool watchdog = diagnose_watchdog_on();
	const size_t n_named = name_processes(&processes);

	if (watchdog)
		buffer_puts(
			out,
			"the NMI watchdog holds a counter, which kernel.nmi_watchdog=0 would free");
	if (n_named > 0)
		buffer_printf(out, "%spinned events may hold counters: %s", watchdog ? "; " : "",
		              buffer_text(&processes));
	if (!watchdog && n_named == 0)
		buffer_puts(
			out,
			"pinned events of another tool, or of a profile with :D, hold counters");
}
