#include "daemon/count/event-group.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/event/syntax.h"
#include "lib/event/sysfs-pmu.h"
#include "lib/perf/counter.h"
#include "lib/perf/diagnose.h"

#define CAUSE_PINNED_OUT                                                                       \
	"it is pinned, and lost its counter to another pinned event; remove :D to take turns " \
	"instead"

#define CAUSE_PAUSED "the hardware counters are lent to another tool; 'pmuctl status' names it"
#define CAUSE_OTHER_CORE "some types of core lack the event, so what ran on those is missing"
#define CAUSE_UNREAD "the value lacks what happened there since the last read that worked"

static struct fault failure(const char *cause, const char *verb, uint32_t cpu, int code)
{
	return (struct fault){ .cause = cause, .verb = verb, .cpu = cpu, .code = code };
}

static struct cell *leader_of(const struct group *group)
{
	for (size_t i = 0; i < group->size; i++)
		if (group->cells[i].fd >= 0)
			return &group->cells[i];
	return NULL;
}

size_t group_descriptors(const struct group *group)
{
	size_t count = 0;

	for (size_t i = 0; i < group->size; i++)
		count += group->cells[i].fd >= 0;
	return count;
}

bool group_may_wait(const struct group *group)
{
	for (size_t i = 0; i < group->size; i++)
		if (group->cells[i].fd >= 0 && !event_is_software(&group->events[i]))
			return true;
	return false;
}

static const char *cgroup_cause(int code)
{
	if (code == -ENOENT)
		return "the cgroup was removed before counting could begin";
	if (code == -EACCES)
		return "the cgroup's folder is not readable; make it so, or give pmud "
		       "CAP_DAC_READ_SEARCH";
	return "the cgroup's folder cannot be opened";
}

static struct fault open_member(struct cell *cell, const struct pmud_event *event,
                                const struct group_site *site, const struct counter_target *target,
                                const struct fault *known)
{
	struct fd_budget *budget = site->host->budget;

	if (event->failure != 0)
		return (struct fault){ .cause = event->failure_reason };
	if (event->host_wide && !site->device_cpus)
		return (struct fault){ .cause = GROUP_CAUSE_HOST_WIDE };
	if (site->cgroup_error < 0)
		return failure(cgroup_cause(site->cgroup_error), "open", site->cpu->id,
		               site->cgroup_error);

	/* Tried even with no room or under a hold, so that one which never opens says why. */
	_cleanup_close_ int fd =
		site->parent != 0
			? counter_open_children(&event->attr, site->parent, target->group_fd)
			: counter_open(&event->attr, target);

	if ((fd >= 0 || fd == -EBUSY) && site->host->paused &&
	    sysfs_pmu_is_core(site->host->sysfs, event->pmu))
		return (struct fault){ .cause = CAUSE_PAUSED, .paused = true };
	if (fd == -EMFILE || (fd >= 0 && budget->used >= fd_budget_capacity(budget) + site->credit))
		return failure(budget->shortage, "open", site->cpu->id, -EMFILE);
	if (fd < 0) {
		const bool same = known && known->code == fd && fd != -ENODEV && fd != -EINVAL;

		return failure(same ? known->cause
		                    : diagnose_open(event, target, site->host->sysfs, fd),
		               "open", site->cpu->id, fd);
	}
	cell->fd = take_fd(&fd);
	budget->used++;
	return (struct fault){};
}

/* The part of the event that counts on the site's CPU. If there is none, the cell says why. */
static const struct pmud_event *part_for(const struct pmud_event *event,
                                         const struct group_site *site, struct cell *cell)
{
	const struct cpu *cpu = site->cpu;
	const struct pmud_event *part =
		event->reach == EVENT_REACH_ALL ? event : event_part_on(event, cpu->pmu);

	cell->fault = (struct fault){};
	cell->elsewhere = false;
	if (!part && cpu->pmu[0] == '\0')
		cell->fault = failure("no core PMU lists that CPU", "open", cpu->id, -ENODEV);
	else if (!part && event->reach == EVENT_REACH_WANTED)
		cell->fault.cause = CAUSE_OTHER_CORE;
	else
		cell->elsewhere =
			!part || (site->device_cpus && !bitmap_has(site->device_cpus, cpu->id));
	return cell->elsewhere ? NULL : part;
}

void group_open(const struct group *group, const struct group_site *site,
                const struct cell *previous)
{
	struct counter_target target = { site->cgroup_fd, site->cpu->id, -1 };
	bool exclusive = false;
	bool pinned = false;

	/* Only a leader can carry these, and which member will lead is not known yet. */
	for (size_t i = 0; i < group->size; i++) {
		exclusive |= group->events[i].attr.exclusive;
		pinned |= group->events[i].attr.pinned;
	}

	for (size_t i = 0; i < group->size; i++) {
		struct cell *cell = &group->cells[i];
		const struct pmud_event *part = part_for(&group->events[i], site, cell);

		cell->last = (struct scaler_counts){};
		if (!part)
			continue;

		struct pmud_event event = *part;

		event.attr.exclusive = exclusive;
		event.attr.pinned = pinned;
		cell->fault = open_member(cell, &event, site, &target,
		                          previous ? &previous[i].fault : NULL);
		if (target.group_fd < 0)
			target.group_fd = cell->fd;
	}
}

static void set_faults(const struct group *group, struct fault fault)
{
	for (size_t i = 0; i < group->size; i++)
		if (group->cells[i].fd >= 0)
			group->cells[i].fault = fault;
}

void group_enable(const struct group *group, const struct group_site *site)
{
	const struct cell *leader = leader_of(group);
	const int r = leader ? counter_enable(leader->fd) : 0;

	if (r < 0) {
		set_faults(group, failure("the kernel refused it", "enable", site->cpu->id, r));
		group_close(group, site->host->budget);
	}
}

/* A figure that the kernel takes back must not turn into 2^64. */
static uint64_t advance(uint64_t *last, uint64_t now)
{
	const uint64_t difference = now - *last;

	if ((int64_t)difference < 0)
		return 0;
	*last = now;
	return difference;
}

static void cell_add(struct cell *cell, uint64_t raw, const struct counter_values *times,
                     uint64_t now_ns)
{
	struct scaler_counts difference = {
		.raw = advance(&cell->last.raw, raw),
		.enabled_ns = advance(&cell->last.enabled_ns, times->enabled_ns),
		.running_ns = advance(&cell->last.running_ns, times->running_ns),
	};

	difference.running_ns = MIN(difference.running_ns, difference.enabled_ns);
	history_add(&cell->history, &difference, now_ns);
	cell->covered_ns = now_ns;
	cell->fault = (struct fault){};
}

/* After its CPU went offline each member stands alone. Only recent kernels let it be read then. */
static int read_strays(const struct group *group, struct counter_values *values)
{
	uint64_t words[4];
	struct counter_values *alone = (struct counter_values *)words;
	const struct cell *leader = leader_of(group);

	if (values->count != 1)
		return -EBADMSG;
	for (const struct cell *cell = leader + 1; cell < group->cells + group->size; cell++) {
		if (cell->fd < 0)
			continue;

		const int r = counter_read(cell->fd, alone, 1);

		if (r < 0)
			return r;
		values->values[values->count++] = alone->values[0];
	}
	return 0;
}

void group_read(const struct group *group, uint32_t cpu, uint64_t now_ns)
{
	uint64_t words[3 + SYNTAX_EVENTS_MAX];
	struct counter_values *values = (struct counter_values *)words;
	const size_t n_open = group_descriptors(group);
	const struct cell *leader = leader_of(group);

	if (!leader)
		return;

	int r = counter_read(leader->fd, values, n_open);

	if (r >= 0 && values->count < n_open)
		r = read_strays(group, values);
	if (r < 0) {
		set_faults(group, failure(r == -ENODATA ? CAUSE_PINNED_OUT : CAUSE_UNREAD, "read",
		                          cpu, r));
		return;
	}

	/* On Linux 6.1 the cgroup's clock runs on while other PMUs are switched, like a wait. */
	if (!group_may_wait(group))
		values->running_ns = values->enabled_ns;

	for (size_t i = 0, next = 0; i < group->size; i++)
		if (group->cells[i].fd >= 0)
			cell_add(&group->cells[i], values->values[next++], values, now_ns);
}

bool group_is_pinned_out(const struct group *group)
{
	uint64_t words[3 + SYNTAX_EVENTS_MAX];
	const struct cell *leader = leader_of(group);

	return leader && group_may_wait(group) &&
	       counter_read(leader->fd, (struct counter_values *)words, group->size) == -ENODATA;
}

void group_disable(const struct group *group)
{
	const struct cell *leader = leader_of(group);

	if (leader)
		counter_disable(leader->fd);
}

bool group_uses_core_pmu(const struct group *group, const char *sysfs)
{
	for (size_t i = 0; i < group->size; i++)
		if (group->events[i].failure == 0 && sysfs_pmu_is_core(sysfs, group->events[i].pmu))
			return true;
	return false;
}

bool group_same_events(const struct group *a, const struct group *b)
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

void group_close(const struct group *group, struct fd_budget *budget)
{
	budget->used -= group_descriptors(group);
	for (size_t i = 0; i < group->size; i++)
		closep(&group->cells[i].fd);
}

bool group_wants_retry(const struct group *group, const struct fd_budget *budget)
{
	for (size_t i = 0; i < group->size; i++) {
		const int code = group->cells[i].fault.code;

		if (code == -EMFILE ? budget->used < fd_budget_capacity(budget)
		                    : error_is_shortage(code))
			return true;
		if (code == -ENODEV || code == -EBUSY || code == -ENOSPC || code == -ENODATA ||
		    code == -EAGAIN || code == -EINTR)
			return true;
	}
	return false;
}
