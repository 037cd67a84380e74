#include "lib/perf/counter.h"

#include "lib/base/error.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	/* counter_read() doubles its wait at each retry. The waits add up to about 5 ms at most. */
	EXIT_WAIT_MIN_US = 20,
	EXIT_WAIT_MAX_US = 2560
};

static int open_event(const struct perf_event_attr *event, int pid, int cpu, int group_fd,
                      unsigned long flags)
{
	struct perf_event_attr attr = *event;

	attr.size = sizeof(attr);
	attr.read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	/* precise_ip concerns only samples, and x86 refuses it on an event that takes none. */
	if (attr.sample_period == 0)
		attr.precise_ip = 0;
	/*
	 * When Arm's driver checks that a group fits, it ignores a disabled leader unless that has
	 * enable_on_exec. The flag has no other effect on an event that has no task, or whose task
	 * never calls exec.
	 */
	if (group_fd < 0)
		attr.disabled = attr.enable_on_exec = true;
	else
		attr.pinned = attr.exclusive = false;

	const long fd = syscall(SYS_perf_event_open, &attr, pid, cpu, group_fd,
	                        flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? error_errno() : (int)fd;
}

int counter_open(const struct perf_event_attr *event, const struct counter_target *target)
{
	if (target->cpu == COUNTER_ANY_CPU)
		return counter_open_own(event, target->group_fd);
	return open_event(event, target->cgroup_fd, (int)target->cpu, target->group_fd,
	                  target->cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0);
}

int counter_open_own(const struct perf_event_attr *event, int group_fd)
{
	return open_event(event, 0, -1, group_fd, 0);
}

int counter_open_children(const struct perf_event_attr *event, pid_t parent, int group_fd)
{
	struct perf_event_attr inherited = *event;

	inherited.inherit = true;
	/*
	 * If a child's pinned copy lost its counter, its times would stop and no read would show
	 * that.
	 */
	inherited.pinned = false;
	return open_event(&inherited, parent, -1, group_fd, 0);
}

static const struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE,
	                                      .config = PERF_COUNT_SW_DUMMY };

int counter_open_dummy(const struct counter_target *target)
{
	return counter_open(&dummy, target);
}

int counter_open_anchor(void)
{
	return counter_open_own(&dummy, -1);
}

int counter_enable(int fd)
{
	return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ? error_errno() : 0;
}

int counter_disable(int fd)
{
	return ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) < 0 ? error_errno() : 0;
}

int counter_id(int fd, uint64_t *ret)
{
	return ioctl(fd, PERF_EVENT_IOC_ID, ret) < 0 ? error_errno() : 0;
}

int counter_read(int fd, struct counter_values *ret, size_t capacity)
{
	ssize_t n = read(fd, ret, counter_values_size(capacity));

	/*
	 * An inherited group cannot be read while the kernel tears down the copy of an exiting
	 * child.
	 */
	for (useconds_t us = EXIT_WAIT_MIN_US; n < 0 && errno == ECHILD && us <= EXIT_WAIT_MAX_US;
	     us *= 2) {
		usleep(us);
		n = read(fd, ret, counter_values_size(capacity));
	}
	if (n < 0)
		return error_errno();
	if (n == 0)
		return -ENODATA;
	if ((size_t)n < counter_values_size(1) || ret->count > capacity ||
	    (size_t)n != counter_values_size(ret->count))
		return -EBADMSG;
	return 0;
}
