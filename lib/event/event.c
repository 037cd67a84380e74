#include "event/event.h"

#include "base/array.h"
#include "base/error.h"

void event_deinit(struct pmud_event *event)
{
	free(event->name);
	free(event->failure_reason);
	text_list_deinit(&event->warnings);
	*event = (struct pmud_event){};
}

void event_set_pmu(struct pmud_event *event, const char *pmu, uint32_t type)
{
	snprintf(event->pmu, sizeof(event->pmu), "%s", pmu);
	event->attr.type = type;
}

int event_ignore_sampling_term(struct pmud_event *event, const char *key, struct pmud_error *error)
{
	if (!text_equal_fold(key, "period") && !text_equal_fold(key, "freq"))
		return 0;
	if (text_list_add(&event->warnings, "%s= is for sampling, and has no effect on a count",
	                  key) < 0)
		return error_oom(error);
	return 1;
}

bool event_same_encoding(const struct pmud_event *a, const struct pmud_event *b)
{
	const struct perf_event_attr *x = &a->attr;
	const struct perf_event_attr *y = &b->attr;

	if (a->failure != 0 || b->failure != 0)
		return a->failure == b->failure;
	return x->type == y->type && x->config == y->config && x->config1 == y->config1 &&
	       x->config2 == y->config2 && x->exclude_user == y->exclude_user &&
	       x->exclude_kernel == y->exclude_kernel && x->exclude_hv == y->exclude_hv &&
	       x->exclude_host == y->exclude_host && x->exclude_guest == y->exclude_guest &&
	       x->exclude_idle == y->exclude_idle;
}

bool event_same_counter(const struct pmud_event *a, const struct pmud_event *b)
{
	return text_equal(a->name, b->name) && event_same_encoding(a, b);
}

void event_list_deinit(struct pmud_event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		event_deinit(&list->events[i]);
	free(list->events);
	*list = (struct pmud_event_list){};
}

size_t event_list_group_size(const struct pmud_event_list *list, size_t leader)
{
	size_t end = leader + 1;

	while (end < list->count && list->events[end].leader == leader)
		end++;
	return end - leader;
}

size_t event_list_find_counter(const struct pmud_event_list *list, const struct pmud_event *event)
{
	for (size_t i = 0; i < list->count; i++)
		if (event_same_counter(&list->events[i], event))
			return i;
	return SIZE_MAX;
}

void pmud_event_list_free(struct pmud_event_list *list)
{
	if (list)
		event_list_deinit(list);
	free(list);
}

const struct pmud_event *pmud_event_list_get(const struct pmud_event_list *list, size_t index)
{
	return index < list->count ? &list->events[index] : NULL;
}

const char *pmud_event_name(const struct pmud_event *event)
{
	return event->name;
}

size_t pmud_event_leader(const struct pmud_event *event)
{
	return event->leader;
}

const char *pmud_event_warning(const struct pmud_event *event, size_t index)
{
	return index < event->warnings.count ? event->warnings.items[index] : NULL;
}

int pmud_event_attr(const struct pmud_event *event, struct perf_event_attr *attr, size_t size)
{
	/* The first version with room for config2. */
	if (size < PERF_ATTR_SIZE_VER1 || size > UINT32_MAX)
		return -EINVAL;
	memset(attr, 0, size);
	memcpy(attr, &event->attr, MIN(size, sizeof(event->attr)));
	attr->size = (uint32_t)size;
	return 0;
}

int pmud_event_perfevtsel(const struct pmud_event *event, uint64_t *ret)
{
	if (event->vendor == CPU_VENDOR_NOT_X86)
		return -ENODATA;
	*ret = event->perfevtsel;
	return 0;
}
