#include "cli/why/wait-work.h"

#include "cli/common/member.h"
#include "lib/base/array.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <sys/param.h>

enum {
	GO_LOCK_SAMPLES_MIN = 8
};

/*
 * The kernel's ways to each kind of wait, as patterns of functions. A tail call or inlining may
 * hide one function of a way, so some have a second. The sign -1 takes out a part of another way.
 */
static const struct kernel_path {
	enum wait_kind kind;
	int sign;
	const char *functions[2];
} kernel_paths[] = {
	{ WAIT_KIND_IO, 1, { "__*_sys_f*sync", "do_fsync" } },
	{ WAIT_KIND_IO, 1, { "vfs_read*" } },
	{ WAIT_KIND_IO, 1, { "vfs_write*" } },
	{ WAIT_KIND_IO, -1, { "sock_*_iter" } },
	{ WAIT_KIND_IO, -1, { "*pipe_read" } },
	{ WAIT_KIND_IO, -1, { "*pipe_write" } },
	{ WAIT_KIND_IO, 1, { "do_sys_openat2", "path_openat" } },
	{ WAIT_KIND_IO, 1, { "vfs_unlink" } },
	{ WAIT_KIND_IO, 1, { "vfs_rename" } },
	{ WAIT_KIND_IO, 1, { "filemap_fault" } },
	{ WAIT_KIND_LOCK, 1, { "__*_sys_futex", "do_futex" } },
	{ WAIT_KIND_LOCK, 1, { "__*_sys_flock", "__do_sys_flock" } },
	{ WAIT_KIND_LOCK, 1, { "fcntl_setlk" } },
	{ WAIT_KIND_LOCK, 1, { "rwsem_down_*_slowpath" } },
	{ WAIT_KIND_MEMORY, 1, { "handle_mm_fault", "try_to_free_*pages" } },
};

static const char *const go_lock_functions[] = {
	"*sync.(\\*Mutex).lockSlow",
	"*sync.(\\*Mutex).unlockSlow",
	"sync.(\\*RWMutex).rUnlockSlow",
	"sync.runtime_SemacquireRWMutex*",
};

bool wait_work_is_kernel_row(const json_t *row)
{
	const char *file = member_string(row, "file");

	return (file[0] == '[' && !text_equal(file, "[vdso]")) || fnmatch("*.ko*", file, 0) == 0;
}

/* The sum of a member over the functions that match, each with all that it called. */
static double total_of(const json_t *report, const char *pattern, const char *key)
{
	double total = 0;

	MEMBER_FOREACH(row, report, "totals")
		if (pattern && fnmatch(pattern, member_string(row, "symbol"), 0) == 0)
			total += member_number(row, key);
	return total;
}

static double share_of(const json_t *report, double events)
{
	return events > 0 ? MIN(events / member_number(report, "events"), 1) : 0;
}

double wait_work_in_kernel(const json_t *report, enum wait_kind kind)
{
	double in_kernel = 0;
	double on_paths = 0;
	bool has_names = false;

	MEMBER_FOREACH(row, report, "symbols") {
		if (!wait_work_is_kernel_row(row))
			continue;
		in_kernel += member_number(row, "events");
		has_names |= *member_string(row, "symbol") != '\0';
	}
	if (!has_names)
		return share_of(report, in_kernel);

	for (size_t i = 0; i < ARRAY_SIZE(kernel_paths); i++) {
		const struct kernel_path *path = &kernel_paths[i];
		const double first = total_of(report, path->functions[0], "totalEvents");
		const double second = total_of(report, path->functions[1], "totalEvents");

		if (path->kind == kind)
			on_paths += path->sign * MAX(first, second);
	}
	return share_of(report, MIN(on_paths, in_kernel));
}

double wait_work_in_go_locks(const json_t *report)
{
	double events = 0;
	double samples = 0;

	for (size_t i = 0; i < ARRAY_SIZE(go_lock_functions); i++) {
		events += total_of(report, go_lock_functions[i], "totalEvents");
		samples += total_of(report, go_lock_functions[i], "totalSamples");
	}
	return samples >= GO_LOCK_SAMPLES_MIN ? share_of(report, events) : 0;
}

bool wait_work_has_go(const json_t *report)
{
	return total_of(report, "runtime.goexit*", "totalSamples") > 0 ||
	       total_of(report, "runtime.mcall*", "totalSamples") > 0;
}

bool wait_work_has_postgres(const json_t *report)
{
	return total_of(report, "PostgresMain", "totalSamples") > 0;
}
