#include "lib/plan/group-probe.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/perf/counter.h"
#include "lib/perf/diagnose.h"
#include "lib/plan/affinity.h"
#include "lib/plan/counter-model.h"

/* The descriptors of the members that opened. The first is the leader's. */
struct open_group {
	int fds[GROUP_PROBE_MEMBERS_MAX];
	size_t n_open;
};

static void open_group_close(struct open_group *group)
{
	while (group->n_open > 0)
		close(group->fds[--group->n_open]);
}

/*
 * If permission is denied, retries with exclude_kernel, which needs less privilege and takes the
 * same counters.
 */
static int open_member(const struct pmud_event *event, int group_fd, bool pinned)
{
	struct perf_event_attr attr = event->attr;

	attr.pinned = pinned;
	attr.exclusive = false;

	const int fd = counter_open_own(&attr, group_fd);

	if (fd != -EACCES || attr.exclude_kernel)
		return fd;
	attr.exclude_kernel = true;
	return counter_open_own(&attr, group_fd);
}

/* Whether an error says nothing about the event or its group. */
static bool is_inconclusive(int code)
{
	return code == -EACCES || code == -EPERM || code == -ENOSYS || code == -EBUSY ||
	       error_is_shortage(code);
}

/* Sets each member's place. Returns false if an open was inconclusive. */
static bool open_all(struct open_group *group, struct group_probe *probe, bool pinned)
{
	for (struct probe_member *member = probe->members; member < probe->members + probe->count;
	     member++) {
		const int leader_fd = group->n_open > 0 ? group->fds[0] : -1;
		const int fd = open_member(member->event, leader_fd, pinned);

		*member = (struct probe_member){ .event = member->event, .code = MIN(fd, 0) };
		if (is_inconclusive(fd))
			return false;
		if (fd >= 0) {
			group->fds[group->n_open++] = fd;
			continue;
		}

		_cleanup_close_ int alone =
			leader_fd < 0 || counter_model_needs_slots(member->event)
				? fd
				: open_member(member->event, -1, false);

		member->place = alone >= 0 ? MEMBER_NO_ROOM : MEMBER_REFUSED;
	}
	return true;
}

static enum group_result run_once(struct group_probe *probe, bool pinned, void (*work)(void))
{
	_cleanup_(open_group_close) struct open_group group = {};
	uint64_t words[3 + GROUP_PROBE_MEMBERS_MAX];
	struct counter_values *values = (struct counter_values *)words;
	if (!open_all(&group, probe, pinned))
		return GROUP_UNKNOWN;
	if (group.n_open == 0)
		return GROUP_RAN;
	if (counter_enable(group.fds[0]) < 0)
		return GROUP_UNKNOWN;
	if (work)
		work();

	const int r = counter_read(group.fds[0], values, group.n_open);

	if (r == -ENODATA)
		return GROUP_STARVED;
	if (r < 0 || values->count != group.n_open || values->enabled_ns == 0)
		return GROUP_UNKNOWN;

	for (size_t i = 0, next = 0; i < probe->count; i++)
		if (probe->members[i].place == MEMBER_FITS)
			probe->members[i].value = values->values[next++];
	/* A count of known work is useless unless the group ran all the time. */
	return values->running_ns >= (work ? values->enabled_ns : 1) ? GROUP_RAN : GROUP_STARVED;
}

void group_probe_run(struct group_probe *probe, const struct pmu_set *pmus, const struct pmu *pmu,
                     void (*work)(void))
{
	_cleanup_(affinity_restore) struct affinity affinity = {};

	probe->result = GROUP_UNKNOWN;
	if (affinity_set_pmu(&affinity, pmus, pmu) == 0)
		probe->result = run_once(probe, false, work);

	/*
	 * The kernel schedules a task's unpinned events after all CPU-wide events, even those that
	 * a CPU-wide group would be multiplexed with. So retry with the group pinned. It then comes
	 * after only the pinned CPU-wide events, which alone can starve it, and it cannot displace
	 * any of them.
	 */
	if (probe->result == GROUP_STARVED)
		probe->result = run_once(probe, true, work);
}

void group_probe_open(struct group_probe *probe, const struct pmu_set *pmus, const struct pmu *pmu)
{
	_cleanup_(affinity_restore) struct affinity affinity = {};
	_cleanup_(open_group_close) struct open_group group = {};
	const uint64_t type = pmus->n_cores > 1 ? pmu->sysfs.type : 0;
	const struct pmud_event watchdog = {
		.attr.config = type << PERF_PMU_TYPE_SHIFT | PERF_COUNT_HW_CPU_CYCLES,
		.attr.exclude_guest = true,
	};

	probe->result = GROUP_UNKNOWN;
	if (affinity_set_pmu(&affinity, pmus, pmu) < 0 || !open_all(&group, probe, false))
		return;
	probe->result = GROUP_RAN;
	if (group.n_open == 0 || !diagnose_watchdog_on())
		return;

	_cleanup_close_ int fd = open_member(&watchdog, group.fds[0], false);

	if (fd < 0)
		probe->result = is_inconclusive(fd) ? GROUP_UNKNOWN : GROUP_STARVED;
}
