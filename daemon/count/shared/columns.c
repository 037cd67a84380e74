#include "count/shared/columns.h"

#include "base/array.h"

/* A profile's group without the members that need no counter. The events are borrowed copies. */
struct timed_group {
	struct pmud_event events[HOOK_COLUMNS_MAX + 1];
	struct group group;
};

static struct source classify(const struct pmud_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (event->failure != 0 || event->host_wide)
		return (struct source){ .kind = SOURCE_NONE };
	if (attr->type != PERF_TYPE_SOFTWARE)
		return (struct source){ .kind = attr->type == PERF_TYPE_TRACEPOINT ? SOURCE_PLAIN
			                                                           : SOURCE_TIMED };

	if (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK)
		return (struct source){ .kind = SOURCE_HOOK, .word = HOOK_WORD_ELAPSED_NS };
	if (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES && !attr->exclude_kernel)
		return (struct source){ .kind = SOURCE_HOOK, .word = HOOK_WORD_SWITCHES };
	if (attr->config == PERF_COUNT_SW_CGROUP_SWITCHES && !attr->exclude_kernel)
		return (struct source){ .kind = SOURCE_HOOK, .word = HOOK_WORD_CGROUP_SWITCHES };
	return (struct source){ .kind = SOURCE_PLAIN };
}

static void timed_group_init(struct timed_group *timed, const struct pmud_event_list *events,
                             size_t leader)
{
	const size_t end = leader + event_list_group_size(events, leader);

	timed->group = (struct group){ .events = timed->events };
	for (size_t i = leader; i < end && timed->group.size < ARRAY_SIZE(timed->events); i++)
		if (classify(&events->events[i]).kind == SOURCE_TIMED)
			timed->events[timed->group.size++] = events->events[i];
}

struct group columns_group(const struct columns *columns, size_t leader)
{
	return (struct group){ .events = &columns->list.events[leader],
		               .size = event_list_group_size(&columns->list, leader) };
}

size_t columns_find_group(const struct columns *columns, const struct group *group)
{
	for (size_t leader = 0; leader < columns->list.count;) {
		const struct group candidate = columns_group(columns, leader);

		if (group_same_events(&candidate, group))
			return leader;
		leader += candidate.size;
	}
	return SIZE_MAX;
}

/* With alike, it must also be pinned or not alike. */
static size_t find_event(const struct columns *columns, const struct pmud_event *event, bool alike)
{
	const struct group wanted = { .events = event, .size = 1 };

	for (size_t i = 0; i < columns->list.count; i++) {
		const struct group candidate = { .events = &columns->list.events[i], .size = 1 };

		if (alike ? group_same_events(&candidate, &wanted)
		          : event_same_encoding(candidate.events, event))
			return i;
	}
	return SIZE_MAX;
}

static int add_group(struct columns *columns, const struct group *group)
{
	const size_t leader = columns->list.count;

	if ((group->size == 1 ? find_event(columns, group->events, true)
	                      : columns_find_group(columns, group)) != SIZE_MAX)
		return 0;
	if (leader + group->size > HOOK_COLUMNS_MAX)
		return -E2BIG;

	for (size_t i = 0; i < group->size; i++) {
		struct pmud_event *column = ARRAY_APPEND(columns->list.events, columns->list.count);

		if (!column)
			return -ENOMEM;
		column->attr = group->events[i].attr;
		column->leader = leader;
		column->name = strdup(group->events[i].name);
		event_set_pmu(column, group->events[i].pmu, column->attr.type);
		if (!column->name)
			return -ENOMEM;
	}
	return 0;
}

/* Lone events come after groups, so that they can be found in one. */
enum pass {
	PASS_PLAIN,
	PASS_GROUPS,
	PASS_LONE,
	PASS_COUNT
};

static int add_profile(struct columns *columns, const struct pmud_event_list *events,
                       enum pass pass)
{
	struct timed_group timed;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < events->count; i++) {
		if (pass == PASS_PLAIN && classify(&events->events[i]).kind == SOURCE_PLAIN)
			r = add_group(columns,
			              &(struct group){ .events = &events->events[i], .size = 1 });
		if (pass == PASS_PLAIN || events->events[i].leader != i)
			continue;
		timed_group_init(&timed, events, i);
		if (pass == PASS_GROUPS ? timed.group.size > 1 : timed.group.size == 1)
			r = add_group(columns, &timed.group);
	}
	return r;
}

int columns_init(struct columns *columns, struct profile *const *profiles, size_t count)
{
	int r = 0;

	for (enum pass pass = PASS_PLAIN; pass < PASS_COUNT; pass++) {
		for (size_t i = 0; r >= 0 && i < count; i++)
			r = add_profile(columns, &profiles[i]->events, pass);
		if (pass == PASS_PLAIN)
			columns->n_plain = (uint32_t)columns->list.count;
	}
	return r;
}

void columns_deinit(struct columns *columns)
{
	event_list_deinit(&columns->list);
}

bool columns_equal(const struct columns *a, const struct columns *b)
{
	for (size_t leader = 0; leader < a->list.count;) {
		const struct group group = columns_group(a, leader);

		if (columns_find_group(b, &group) == SIZE_MAX)
			return false;
		leader += group.size;
	}
	return a->list.count == b->list.count;
}

void columns_map(const struct columns *columns, const struct profile *profile, struct source *ret)
{
	const struct pmud_event_list *events = &profile->events;
	size_t next_in_group = SIZE_MAX;
	struct timed_group timed;

	for (size_t i = 0; i < events->count; i++) {
		const struct pmud_event *event = &events->events[i];
		size_t column = SIZE_MAX;

		if (event->leader == i) {
			timed_group_init(&timed, events, i);
			next_in_group = columns_find_group(columns, &timed.group);
		}
		ret[i] = classify(event);
		if (ret[i].kind != SOURCE_PLAIN && ret[i].kind != SOURCE_TIMED)
			continue;

		if (ret[i].kind == SOURCE_TIMED && next_in_group != SIZE_MAX)
			column = next_in_group++;
		if (column == SIZE_MAX)
			column = find_event(columns, event, true);
		if (column == SIZE_MAX)
			column = find_event(columns, event, false);
		if (column == SIZE_MAX) {
			ret[i].kind = SOURCE_NONE;
			continue;
		}

		const size_t n_timed_before = column - MIN(column, columns->n_plain);

		ret[i].column = (uint16_t)column;
		ret[i].word = (uint16_t)(HOOK_WORD_COLUMNS + column +
		                         n_timed_before * (HOOK_TIMED_WORDS - 1));
	}
}
