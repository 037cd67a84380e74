#include "daemon/base/privileges.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/capability.h"
#include "lib/base/cleanup.h"
#include "lib/perf/counter.h"

#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static bool events_are_refused(void)
{
	const struct counter_target here = { -1, (uint32_t)sched_getcpu(), -1 };
	_cleanup_close_ int fd = counter_open_dummy(&here);

	return fd == -EACCES || fd == -EPERM;
}

/*
 * Trying to open an event is more reliable than reading the sysctl, whose levels differ between
 * distributions.
 */
static int drop_admin_unless_needed(void)
{
	if (!capability_held(CAP_SYS_ADMIN))
		return 0;

	const int r = capability_set_effective(CAP_SYS_ADMIN, false);

	if (r < 0)
		return r;
	if (!events_are_refused())
		return capability_drop(CAP_SYS_ADMIN);
	log_info("keeping CAP_SYS_ADMIN: this kernel refuses perf events without it");
	return capability_set_effective(CAP_SYS_ADMIN, true);
}

void privileges_init(void)
{
	const int r = drop_admin_unless_needed();
	struct rlimit limit;

	if (r < 0)
		log_warning("cannot change capabilities: %s", strerror(-r));
	if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		log_warning("cannot keep capabilities from child processes: %m");

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
			log_warning("cannot raise the limit on file descriptors: %m");
	}
}

int privileges_drop_perf(void)
{
	static const uint32_t capabilities[] = { CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN };
	int r = 0;

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(capabilities); i++)
		r = capability_drop(capabilities[i]);
	return r;
}
