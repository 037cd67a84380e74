#include "lib/perf/sampling-event.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>

/* PERF_FORMAT_LOST, which older headers lack. */
#define FORMAT_LOST (UINT64_C(1) << 4)

static int open_attr(struct perf_event_attr attr, struct sampling_target target, int group_fd)
{
	attr.size = sizeof(attr);
	attr.disabled = group_fd < 0;
	/* The members of a group must agree on the clock. */
	attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC;
	attr.read_format =
		PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | FORMAT_LOST;

	for (;; attr.read_format &= ~FORMAT_LOST) {
		const long fd = syscall(SYS_perf_event_open, &attr, target.pid, target.cpu,
		                        group_fd, PERF_FLAG_FD_CLOEXEC);

		if (fd >= 0)
			return (int)fd;
		if (errno != EINVAL || !(attr.read_format & FORMAT_LOST))
			return error_errno();
	}
}

static int open_group(struct sampling_event *tap, const struct sampling_spec *event,
                      struct sampling_target target, size_t watermark)
{
	struct perf_event_attr attr = event->attr;

	if (event->leader_config != 0) {
		const struct perf_event_attr leader = {
			.type = attr.type,
			.config = event->leader_config,
			.pinned = attr.pinned,
			.exclusive = attr.exclusive,
			.exclude_user = attr.exclude_user,
			.exclude_kernel = attr.exclude_kernel,
			.exclude_guest = attr.exclude_guest,
		};

		tap->leader_fd = open_attr(leader, target, -1);
		if (tap->leader_fd < 0)
			return take_fd(&tap->leader_fd);
		attr.pinned = attr.exclusive = false;
	}

	attr.watermark = true;
	attr.wakeup_watermark = (uint32_t)watermark;
	tap->fd = open_attr(attr, target, tap->leader_fd);
	return tap->fd < 0 ? take_fd(&tap->fd) : 0;
}

int sampling_event_probe(const struct sampling_spec *event, struct sampling_target target)
{
	_cleanup_(sampling_event_deinit) struct sampling_event tap = SAMPLING_EVENT_EMPTY;

	return open_group(&tap, event, target, 0);
}

static int head_of(const struct sampling_event *tap)
{
	return tap->leader_fd >= 0 ? tap->leader_fd : tap->fd;
}

static int start(struct sampling_event *tap, size_t ring_size)
{
	const int r = ring_init(&tap->ring, tap->fd, ring_size);

	if (r < 0)
		return r == -EPERM ? -ENOBUFS : r;
	return ioctl(head_of(tap), PERF_EVENT_IOC_ENABLE, 0) < 0 ? error_errno() : 0;
}

int sampling_event_init(struct sampling_event *tap, const struct sampling_spec *event,
                        struct sampling_target target, size_t ring_size)
{
	*tap = (struct sampling_event)SAMPLING_EVENT_EMPTY;

	int r = open_group(tap, event, target, ring_size / 4);

	if (r >= 0)
		r = start(tap, ring_size);
	if (r < 0)
		sampling_event_deinit(tap);
	return r;
}

void sampling_event_deinit(struct sampling_event *tap)
{
	ring_deinit(&tap->ring);
	closep(&tap->fd);
	closep(&tap->leader_fd);
}

void sampling_event_stop(const struct sampling_event *tap)
{
	if (tap->fd >= 0)
		ioctl(head_of(tap), PERF_EVENT_IOC_DISABLE, 0);
}

int sampling_event_read(const struct sampling_event *tap, struct sampling_totals *ret)
{
	uint64_t words[4] = {};
	const ssize_t n = read(tap->fd, words, sizeof(words));

	if (n < 0)
		return error_errno();
	if ((size_t)n < 3 * sizeof(*words))
		return -ENODATA;
	*ret = (struct sampling_totals){ words[1], words[2], words[3] };
	return 0;
}
