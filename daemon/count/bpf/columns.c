#include "daemon/count/bpf/columns.h"

#include "daemon/count/bpf/wait-table.h"
#include "lib/base/array.h"
#include "lib/event/wait.h"

/* A profile's group without the members that need no counter. The events are shallow copies. */
struct timed_group {
	struct pmud_event events[HOOK_COLUMNS_MAX + 1];
	struct event_group group;
};

static struct column_source classify(const struct pmud_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (event->failure != 0 || event->host_wide || event_is_wait(event))
		return (struct column_source){ .kind = SOURCE_NONE };
	if (attr->type != PERF_TYPE_SOFTWARE || event->coverage != EVENT_COVERS_ALL)
		return (struct column_source){ .kind = event_is_software(event) ? SOURCE_PLAIN
			                                                        : SOURCE_TIMED };

	if (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK)
		return (struct column_source){ .kind = SOURCE_HOOK, .word = HOOK_WORD_ELAPSED_NS };
	if (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES && !attr->exclude_kernel)
		return (struct column_source){ .kind = SOURCE_HOOK, .word = HOOK_WORD_SWITCHES };
	if (attr->config == PERF_COUNT_SW_CGROUP_SWITCHES && !attr->exclude_kernel)
		return (struct column_source){ .kind = SOURCE_HOOK,
			                       .word = HOOK_WORD_CGROUP_SWITCHES };
	return (struct column_source){ .kind = SOURCE_PLAIN };
}

static enum source_credit credit_of(const struct pmud_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	const bool all_modes = !attr->exclude_user && !attr->exclude_kernel;

	if (attr->type != PERF_TYPE_SOFTWARE)
		return CREDIT_NONE;

	switch (attr->config) {
	case PERF_COUNT_SW_CPU_CLOCK:
	case PERF_COUNT_SW_TASK_CLOCK:
		return CREDIT_RUN_TIME;
	case PERF_COUNT_SW_CONTEXT_SWITCHES:
		return attr->exclude_kernel ? CREDIT_NONE : CREDIT_SWITCHES;
	case PERF_COUNT_SW_CGROUP_SWITCHES:
		return CREDIT_AT_MOST_SWITCHES;
	case PERF_COUNT_SW_CPU_MIGRATIONS:
		return CREDIT_AT_MOST_MIGRATIONS;
	case PERF_COUNT_SW_PAGE_FAULTS:
		return all_modes ? CREDIT_FAULTS : CREDIT_AT_MOST_FAULTS;
	case PERF_COUNT_SW_PAGE_FAULTS_MIN:
		return all_modes ? CREDIT_MINOR_FAULTS : CREDIT_AT_MOST_FAULTS;
	case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
		return all_modes ? CREDIT_MAJOR_FAULTS : CREDIT_AT_MOST_FAULTS;
	default:
		return CREDIT_NONE;
	}
}

const char *columns_why_not(const struct pmud_event *event)
{
	if (event->failure != 0)
		return event->failure_reason;
	return event_is_wait(event) ? "the kernel lacks CONFIG_SCHED_INFO" : GROUP_CAUSE_HOST_WIDE;
}

uint32_t columns_faults(const struct columns *columns)
{
	for (uint32_t i = 0; i < columns->n_plain; i++) {
		const enum source_credit credit = credit_of(&columns->list.events[i]);

		if (credit == CREDIT_FAULTS || credit == CREDIT_MINOR_FAULTS)
			return i;
	}
	return HOOK_COLUMNS_MAX;
}

static void timed_group_init(struct timed_group *timed, const struct pmud_event_list *events,
                             size_t leader)
{
	const size_t end = leader + event_list_group_size(events, leader);

	timed->group = (struct event_group){ .events = timed->events };
	for (size_t i = leader; i < end && timed->group.size < ARRAY_SIZE(timed->events); i++)
		if (classify(&events->events[i]).kind == SOURCE_TIMED)
			timed->events[timed->group.size++] = events->events[i];
}

size_t columns_find_group(const struct columns *columns, const struct event_group *group)
{
	EVENT_GROUP_FOREACH(candidate, &columns->list, NULL)
		if (event_group_same_events(&candidate, group))
			return candidate.leader;
	return SIZE_MAX;
}

/* With same_pinning, the pinned and exclusive bits must match too. */
static size_t find_event(const struct event_group *among, const struct pmud_event *event,
                         bool same_pinning)
{
	const struct event_group wanted = { .events = event, .size = 1 };

	for (size_t i = 0; i < among->size; i++) {
		const struct event_group candidate = { .events = &among->events[i], .size = 1 };

		if (same_pinning ? event_group_same_events(&candidate, &wanted)
		                 : event_same_encoding(candidate.events, event))
			return i;
	}
	return SIZE_MAX;
}

/* The leader of the same group, or else of one that can run and has all of this one's events. */
static size_t find_covering_group(const struct columns *columns, const struct event_group *group)
{
	const size_t same = columns_find_group(columns, group);

	if (same != SIZE_MAX)
		return same;
	EVENT_GROUP_FOREACH(covering, &columns->list, NULL) {
		size_t n_found = 0;

		while (n_found < group->size &&
		       find_event(&covering, &group->events[n_found], true) != SIZE_MAX)
			n_found++;
		if (n_found == group->size && !covering.events->group_too_large &&
		    !group->events->group_too_large)
			return covering.leader;
	}
	return SIZE_MAX;
}

static int add_group(struct columns *columns, const struct event_group *group)
{
	const size_t leader = columns->list.count;

	if (find_covering_group(columns, group) != SIZE_MAX)
		return 0;
	if (leader + group->size > HOOK_COLUMNS_MAX)
		return -E2BIG;

	for (size_t i = 0; i < group->size; i++) {
		struct pmud_event *column = ARRAY_APPEND(columns->list.events, columns->list.count);

		if (!column || event_copy(column, &group->events[i]) < 0)
			return -ENOMEM;
		column->leader = leader;
	}
	return 0;
}

static int add_plain(struct columns *columns, const struct pmud_event_list *events)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < events->count; i++)
		if (classify(&events->events[i]).kind == SOURCE_PLAIN)
			r = add_group(columns, &(struct event_group){ .events = &events->events[i],
			                                              .size = 1 });
	return r;
}

/* Adds the groups of that size, and raises *next to the largest size below it. */
static int add_timed(struct columns *columns, const struct pmud_event_list *events, size_t size,
                     size_t *next)
{
	struct timed_group timed;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < events->count; i++) {
		if (events->events[i].leader != i)
			continue;
		timed_group_init(&timed, events, i);
		if (timed.group.size > 0 && timed.group.size == size)
			r = add_group(columns, &timed.group);
		else if (timed.group.size < size)
			*next = MAX(*next, timed.group.size);
	}
	return r;
}

int columns_init(struct columns *columns, struct profile *const *profiles, size_t count)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < count; i++)
		r = add_plain(columns, &profiles[i]->events);
	for (size_t i = 0; i < count; i++)
		columns->run_delay |= event_list_has_run_delay(&profiles[i]->events);
	columns->run_delay &= wait_table_is_supported();
	columns->n_plain = (uint32_t)columns->list.count;

	/* The largest first, so that the smaller can be found in them. */
	for (size_t size = SIZE_MAX, next = 0; size > 0; size = next, next = 0)
		for (size_t i = 0; r >= 0 && i < count; i++)
			r = add_timed(columns, &profiles[i]->events, size, &next);
	return r;
}

void columns_deinit(struct columns *columns)
{
	event_list_deinit(&columns->list);
}

bool columns_equal(const struct columns *a, const struct columns *b)
{
	EVENT_GROUP_FOREACH(group, &a->list, NULL)
		if (columns_find_group(b, &group) == SIZE_MAX)
			return false;
	return a->list.count == b->list.count && a->run_delay == b->run_delay;
}

/* The column of a group's member. index counts only the members that need a hardware counter. */
static size_t find_member(const struct columns *columns, const struct event_group *group,
                          size_t index)
{
	const size_t leader = index < group->size ? find_covering_group(columns, group) : SIZE_MAX;

	if (leader == SIZE_MAX)
		return SIZE_MAX;

	const struct event_group covering = event_group_at(&columns->list, NULL, leader);

	if (event_group_same_events(&covering, group))
		return leader + index;
	return leader + find_event(&covering, &group->events[index], true);
}

static struct column_source run_delay_source(const struct columns *columns)
{
	const struct hook_config config = { .n_plain = columns->n_plain,
		                            .n_timed = columns_timed(columns) };

	return (struct column_source){ .kind = SOURCE_HOOK,
		                       .credit = CREDIT_NEEDLESS,
		                       .word = (uint16_t)(hook_tail(&config) +
		                                          HOOK_TAIL_RUN_DELAY_NS) };
}

void columns_map(const struct columns *columns, const struct profile *profile,
                 struct column_source *ret)
{
	const struct event_group all = { .events = columns->list.events,
		                         .size = columns->list.count };
	const struct pmud_event_list *events = &profile->events;
	struct timed_group timed;
	size_t n_timed = 0;

	timed.group = (struct event_group){};
	for (size_t i = 0; i < events->count; i++) {
		const struct pmud_event *event = &events->events[i];
		size_t column = SIZE_MAX;

		if (event->leader == i) {
			timed_group_init(&timed, events, i);
			n_timed = 0;
		}
		ret[i] = classify(event);
		ret[i].credit = credit_of(event);
		if (event_is_run_delay(event) && columns->run_delay)
			ret[i] = run_delay_source(columns);
		if (ret[i].kind != SOURCE_PLAIN && ret[i].kind != SOURCE_TIMED)
			continue;

		if (ret[i].kind == SOURCE_TIMED)
			column = find_member(columns, &timed.group, n_timed++);
		if (column == SIZE_MAX)
			column = find_event(&all, event, true);
		if (column == SIZE_MAX)
			column = find_event(&all, event, false);
		if (column == SIZE_MAX) {
			ret[i].kind = SOURCE_NONE;
			continue;
		}

		const size_t n_timed_before = column - MIN(column, columns->n_plain);

		ret[i].column = (uint16_t)column;
		ret[i].rank = (uint16_t)(column - columns->list.events[column].leader);
		ret[i].word = (uint16_t)(HOOK_WORD_COLUMNS + column +
		                         n_timed_before * (HOOK_TIMED_WORDS - 1));
	}
}
