#include "lib/count/event-group.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/event/syntax.h"
#include "lib/event/sysfs-pmu.h"
#include "lib/event/wait.h"
#include "lib/perf/counter.h"
#include "lib/perf/diagnose.h"

#define CAUSE_PINNED_OUT                                                                         \
	"it is pinned, and lost its counter to another pinned event; remove :D to multiplex it " \
	"instead"

#define CAUSE_PAUSED "the hardware counters are held by another tool; 'pmuctl status' names it"
#define CAUSE_OTHER_CORE "some types of core lack the event, so what ran on those is missing"
#define CAUSE_WAIT_OF_COMMAND "it is counted for cgroups only; run the command in one of its own"
#define CAUSE_WAIT_NEEDS_HOOK \
	"only the shared back end counts it; 'pmuctl status' says why this profile has another"
#define CAUSE_UNREAD "the value lacks what happened there since the last read that worked"

struct event_group event_group_at(const struct pmud_event_list *list, struct group_member *members,
                                  size_t leader)
{
	if (leader >= list->count)
		return (struct event_group){};
	return (struct event_group){ &list->events[leader], members ? &members[leader] : NULL,
		                     event_list_group_size(list, leader), leader };
}

struct group_member *event_group_new_members(size_t count)
{
	struct group_member *members = calloc(count + 1, sizeof(*members));

	for (size_t i = 0; members && i < count; i++)
		members[i].fd = -1;
	return members;
}

static struct group_member *leader_of(const struct event_group *group)
{
	for (size_t i = 0; i < group->size; i++)
		if (group->members[i].fd >= 0)
			return &group->members[i];
	return NULL;
}

size_t event_group_descriptors(const struct event_group *group)
{
	size_t count = 0;

	for (size_t i = 0; i < group->size; i++)
		count += group->members[i].fd >= 0;
	return count;
}

bool event_group_may_wait(const struct event_group *group)
{
	for (size_t i = 0; i < group->size; i++)
		if (group->members[i].fd >= 0 && !event_is_software(&group->events[i]))
			return true;
	return false;
}

static const char *cgroup_cause(int code)
{
	if (code == -ENOENT)
		return "the cgroup was removed before counting could begin";
	if (code == -EACCES)
		return "the cgroup's directory is not readable; make it so, or give pmud "
		       "CAP_DAC_READ_SEARCH";
	return "the cgroup's directory cannot be opened";
}

static struct counter_fault open_member(struct group_member *member, const struct pmud_event *event,
                                        const struct group_site *site,
                                        const struct counter_target *target,
                                        const struct counter_fault *known)
{
	struct fd_budget *budget = site->budget;

	if (event->failure != 0)
		return (struct counter_fault){ .cause = event->failure_reason };
	if (event_is_wait(event))
		return (struct counter_fault){ .cause = site->parent != 0 ? CAUSE_WAIT_OF_COMMAND
			                                                  : CAUSE_WAIT_NEEDS_HOOK };
	if (event->host_wide && !site->device_cpus)
		return (struct counter_fault){ .cause = GROUP_CAUSE_HOST_WIDE };
	if (site->cgroup_error < 0)
		return counter_fault_of(cgroup_cause(site->cgroup_error), "open", site->cpu,
		                        site->cgroup_error);

	/*
	 * The open is tried even over budget or during a hold, so that an event that can never open
	 * is reported as such.
	 */
	_cleanup_close_ int fd =
		site->parent != 0
			? counter_open_children(&event->attr, site->parent, target->group_fd)
			: counter_open(&event->attr, target);

	if ((fd >= 0 || fd == -EBUSY) && site->paused && sysfs_pmu_is_core(site->sysfs, event->pmu))
		return (struct counter_fault){ .cause = CAUSE_PAUSED, .paused = true };
	if (fd == -EMFILE ||
	    (fd >= 0 && budget->used >= fd_budget_capacity(budget) + site->closing_fds))
		return counter_fault_of(budget->shortage, "open", site->cpu, -EMFILE);
	if (fd < 0) {
		const bool same = known && known->code == fd && fd != -ENODEV && fd != -EINVAL;

		return counter_fault_of(same ? known->cause
		                             : diagnose_open(event, target, site->sysfs, fd),
		                        "open", site->cpu, fd);
	}
	member->fd = take_fd(&fd);
	budget->used++;
	return (struct counter_fault){};
}

/*
 * The event's encoding for this CPU's type of core. If it has none, the reason is recorded in the
 * member.
 */
static const struct pmud_event *part_for(const struct pmud_event *event,
                                         const struct group_site *site, struct group_member *member)
{
	const struct pmud_event *part =
		event->coverage == EVENT_COVERS_ALL ? event : event_part_on(event, site->core_pmu);

	member->fault = (struct counter_fault){};
	member->elsewhere = false;
	if (!part && site->core_pmu[0] == '\0')
		member->fault =
			counter_fault_of("no core PMU lists that CPU", "open", site->cpu, -ENODEV);
	else if (!part && event->coverage == EVENT_COVERS_FOUND)
		member->fault.cause = CAUSE_OTHER_CORE;
	else
		member->elsewhere =
			!part || (site->device_cpus && !bitmap_has(site->device_cpus, site->cpu));
	return member->elsewhere ? NULL : part;
}

void event_group_open(const struct event_group *group, const struct group_site *site,
                      const struct group_member *previous)
{
	struct counter_target target = { site->cgroup_fd, site->cpu, -1 };
	bool exclusive = false;
	bool pinned = false;

	/*
	 * Only a leader can have the exclusive and pinned bits, and which member will lead is not
	 * known yet.
	 */
	for (size_t i = 0; i < group->size; i++) {
		exclusive |= group->events[i].attr.exclusive;
		pinned |= group->events[i].attr.pinned;
	}

	for (size_t i = 0; i < group->size; i++) {
		struct group_member *member = &group->members[i];
		const struct pmud_event *part = part_for(&group->events[i], site, member);

		member->last = (struct scaler_counts){};
		if (!part)
			continue;

		struct pmud_event event = *part;

		event.attr.exclusive = exclusive;
		event.attr.pinned = pinned;
		member->fault = open_member(member, &event, site, &target,
		                            previous ? &previous[i].fault : NULL);
		if (target.group_fd < 0)
			target.group_fd = member->fd;
	}
}

void event_group_set_faults(const struct event_group *group, struct counter_fault fault)
{
	for (size_t i = 0; i < group->size; i++)
		if (group->members[i].fd >= 0)
			group->members[i].fault = fault;
}

void event_group_enable(const struct event_group *group, const struct group_site *site)
{
	const struct group_member *leader = leader_of(group);
	const int r = leader ? counter_enable(leader->fd) : 0;

	if (r < 0) {
		event_group_set_faults(
			group, counter_fault_of("the kernel refused it", "enable", site->cpu, r));
		event_group_close(group->members, group->size, site->budget);
	}
}

/*
 * The increase since *last, which is updated. If the kernel's number has fallen, the result is 0
 * and does not wrap around.
 */
static uint64_t take_increase(uint64_t *last, uint64_t now)
{
	const uint64_t difference = now - *last;

	if ((int64_t)difference < 0)
		return 0;
	*last = now;
	return difference;
}

static void member_add(struct group_member *member, uint64_t raw,
                       const struct counter_values *times, uint64_t now_ns)
{
	struct scaler_counts difference = {
		.raw = take_increase(&member->last.raw, raw),
		.enabled_ns = take_increase(&member->last.enabled_ns, times->enabled_ns),
		.running_ns = take_increase(&member->last.running_ns, times->running_ns),
	};

	difference.running_ns = MIN(difference.running_ns, difference.enabled_ns);
	accumulator_add(&member->accumulator, &difference, now_ns);
	member->covered_ns = now_ns;
	member->fault = (struct counter_fault){};
}

/* The kernel breaks a group up when its CPU goes offline. Only recent kernels can read it then. */
static int read_detached_members(const struct event_group *group, struct counter_values *values)
{
	uint64_t words[4];
	struct counter_values *alone = (struct counter_values *)words;
	const struct group_member *leader = leader_of(group);

	if (values->count != 1)
		return -EBADMSG;
	for (const struct group_member *member = leader + 1; member < group->members + group->size;
	     member++) {
		if (member->fd < 0)
			continue;

		const int r = counter_read(member->fd, alone, 1);

		if (r < 0)
			return r;
		values->values[values->count++] = alone->values[0];
	}
	return 0;
}

void event_group_read(const struct event_group *group, uint32_t cpu, uint64_t now_ns)
{
	uint64_t words[3 + SYNTAX_EVENTS_MAX];
	struct counter_values *values = (struct counter_values *)words;
	const size_t n_open = event_group_descriptors(group);
	const struct group_member *leader = leader_of(group);

	if (!leader)
		return;

	int r = counter_read(leader->fd, values, n_open);

	if (r >= 0 && values->count < n_open)
		r = read_detached_members(group, values);
	if (r < 0) {
		event_group_set_faults(
			group, counter_fault_of(r == -ENODATA ? CAUSE_PINNED_OUT : CAUSE_UNREAD,
		                                "read", cpu, r));
		return;
	}

	/*
	 * On Linux 6.1 the enabled time grows while other PMUs are switched, which is no real wait.
	 */
	if (!event_group_may_wait(group))
		values->running_ns = values->enabled_ns;

	for (size_t i = 0, next = 0; i < group->size; i++)
		if (group->members[i].fd >= 0)
			member_add(&group->members[i], values->values[next++], values, now_ns);
}

bool event_group_is_pinned_out(const struct event_group *group)
{
	uint64_t words[3 + SYNTAX_EVENTS_MAX];
	const struct group_member *leader = leader_of(group);

	return leader && event_group_may_wait(group) &&
	       counter_read(leader->fd, (struct counter_values *)words, group->size) == -ENODATA;
}

void event_group_disable(const struct event_group *group)
{
	const struct group_member *leader = leader_of(group);

	if (leader)
		counter_disable(leader->fd);
}

bool event_group_uses_core_pmu(const struct event_group *group, const char *sysfs)
{
	for (size_t i = 0; i < group->size; i++)
		if (group->events[i].failure == 0 && sysfs_pmu_is_core(sysfs, group->events[i].pmu))
			return true;
	return false;
}

bool event_group_same_events(const struct event_group *a, const struct event_group *b)
{
	for (size_t i = 0; a->size == b->size && i < a->size; i++) {
		const struct pmud_event *x = &a->events[i];
		const struct pmud_event *y = &b->events[i];

		if (!event_same_encoding(x, y) || x->attr.pinned != y->attr.pinned ||
		    x->attr.exclusive != y->attr.exclusive)
			return false;
	}
	return a->size == b->size;
}

void event_group_close(struct group_member *members, size_t count, struct fd_budget *budget)
{
	for (size_t i = 0; i < count; i++) {
		budget->used -= members[i].fd >= 0;
		closep(&members[i].fd);
	}
}

bool event_group_wants_retry(const struct event_group *group, const struct fd_budget *budget)
{
	for (size_t i = 0; i < group->size; i++) {
		const int code = group->members[i].fault.code;

		if (code == -EMFILE ? budget->used < fd_budget_capacity(budget)
		                    : error_is_shortage(code))
			return true;
		if (code == -ENODEV || code == -EBUSY || code == -ENOSPC || code == -ENODATA ||
		    code == -EAGAIN || code == -EINTR)
			return true;
	}
	return false;
}
