#include "lib/perf/sampling-event.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/perf/counter.h"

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

static int open_group(struct sampling_event *event, const struct sampling_spec *spec,
                      struct sampling_target target, size_t watermark)
{
	struct perf_event_attr attr = spec->attr;

	if (spec->leader_config != 0) {
		const struct perf_event_attr leader = {
			.type = attr.type,
			.config = spec->leader_config,
			.pinned = attr.pinned,
			.exclusive = attr.exclusive,
			.exclude_user = attr.exclude_user,
			.exclude_kernel = attr.exclude_kernel,
			.exclude_guest = attr.exclude_guest,
		};

		event->leader_fd = open_attr(leader, target, -1);
		if (event->leader_fd < 0)
			return take_fd(&event->leader_fd);
		attr.pinned = attr.exclusive = false;
	}

	attr.watermark = true;
	attr.wakeup_watermark = (uint32_t)watermark;
	event->fd = open_attr(attr, target, event->leader_fd);
	return event->fd < 0 ? take_fd(&event->fd) : 0;
}

int sampling_event_open(struct sampling_event *event, const struct sampling_spec *spec,
                        struct sampling_target target)
{
	return open_group(event, spec, target, 0);
}

int sampling_event_probe(const struct sampling_spec *spec, struct sampling_target target)
{
	_cleanup_(sampling_event_deinit) struct sampling_event event = SAMPLING_EVENT_EMPTY;

	return sampling_event_open(&event, spec, target);
}

static int group_leader_fd(const struct sampling_event *event)
{
	return event->leader_fd >= 0 ? event->leader_fd : event->fd;
}

int sampling_event_init_stopped(struct sampling_event *event, const struct sampling_spec *spec,
                                struct sampling_target target, size_t ring_size)
{
	*event = (struct sampling_event)SAMPLING_EVENT_EMPTY;

	int r = open_group(event, spec, target, ring_size / 4);

	if (r >= 0) {
		r = ring_init(&event->ring, event->fd, ring_size);
		if (r == -EPERM)
			r = -ENOBUFS;
	}
	if (r < 0)
		sampling_event_deinit(event);
	return r;
}

int sampling_event_start(const struct sampling_event *event)
{
	return counter_enable(group_leader_fd(event));
}

int sampling_event_init(struct sampling_event *event, const struct sampling_spec *spec,
                        struct sampling_target target, size_t ring_size)
{
	int r = sampling_event_init_stopped(event, spec, target, ring_size);

	if (r >= 0)
		r = sampling_event_start(event);
	if (r < 0)
		sampling_event_deinit(event);
	return r;
}

void sampling_event_deinit(struct sampling_event *event)
{
	ring_deinit(&event->ring);
	closep(&event->fd);
	closep(&event->leader_fd);
}

void sampling_event_stop(const struct sampling_event *event)
{
	if (event->fd >= 0)
		counter_disable(group_leader_fd(event));
}

int sampling_event_read(const struct sampling_event *event, struct sampling_totals *ret)
{
	uint64_t words[4] = {};
	const ssize_t n = read(event->fd, words, sizeof(words));

	if (n < 0)
		return error_errno();
	if ((size_t)n < 3 * sizeof(*words))
		return -ENODATA;
	*ret = (struct sampling_totals){ words[1], words[2], words[3] };
	return 0;
}
