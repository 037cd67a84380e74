#include "lib/event/event.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/event/wait.h"

/* Terms that control sampling or the perf tool. */
static const char *const ignored_terms[] = {
	"period",     "freq",         "time",    "branch_type", "call-graph",
	"stack-size", "max-stack",    "nr",      "inherit",     "no-inherit",
	"overwrite",  "no-overwrite", "percore", "aux-output",  "aux-sample-size",
	"metric-id",
};

static void part_deinit(struct pmud_event *part)
{
	free(part->name);
	free(part->failure_reason);
	free(part->origin);
	text_list_deinit(&part->warnings);
}

void event_deinit(struct pmud_event *event)
{
	for (struct pmud_event *part = event->next, *next = NULL; part; part = next) {
		next = part->next;
		part_deinit(part);
		free(part);
	}
	part_deinit(event);
	*event = (struct pmud_event){};
}

static bool copy_text(char **copy, const char *text)
{
	*copy = text ? strdup(text) : NULL;
	return *copy || !text;
}

int event_copy_part(struct pmud_event *event, const struct pmud_event *source,
                    const struct pmud_event *part)
{
	*event = *part;
	event->leader = source->leader;
	event->warnings = (struct text_list){};
	event->next = NULL;

	bool ok = copy_text(&event->name, source->name);

	ok &= copy_text(&event->failure_reason, source->failure_reason);
	ok &= copy_text(&event->origin, part->origin);
	for (size_t i = 0; ok && i < source->warnings.count; i++)
		ok = text_list_add(&event->warnings, "%s", source->warnings.items[i]) == 0;
	return ok ? 0 : -ENOMEM;
}

int event_copy(struct pmud_event *event, const struct pmud_event *source)
{
	int r = event_copy_part(event, source, source);

	for (; r >= 0 && source->next; event = event->next, source = source->next) {
		event->next = malloc(sizeof(*event));
		r = event->next ? event_copy_part(event->next, source->next, source->next)
		                : -ENOMEM;
	}
	return r;
}

int event_rename(struct pmud_event *event, char *name)
{
	if (!name)
		return -ENOMEM;
	free(event->name);
	event->name = name;
	return 0;
}

int event_add_part(struct pmud_event *event, struct pmud_event *part)
{
	for (size_t i = 0; i < part->warnings.count; i++)
		if (event_warn(event, "%s", part->warnings.items[i]) < 0)
			return -ENOMEM;
	if (!event->implausible)
		event->implausible = part->implausible;

	while (event->next)
		event = event->next;
	event->next = malloc(sizeof(*part));
	if (!event->next)
		return -ENOMEM;
	*event->next = *part;
	*part = (struct pmud_event){};
	return 0;
}

const struct pmud_event *event_part_on(const struct pmud_event *event, const char *pmu)
{
	if (event->coverage == EVENT_COVERS_ALL && !event->host_wide)
		return event;
	while (event && !text_equal(event->pmu, pmu))
		event = event->next;
	return event;
}

bool event_is_software(const struct pmud_event *event)
{
	const uint32_t type = event->attr.type;

	return type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT ||
	       type == PERF_TYPE_BREAKPOINT || type == EVENT_TYPE_WAIT;
}

bool event_has_perfevtsel(const struct pmud_event *part)
{
	return part->vendor != CPU_VENDOR_NOT_X86 && !part->fixed_only;
}

const char *event_source_name(enum event_source source)
{
	static const char *const names[] = {
		[EVENT_SOURCE_TEXT] = "text",        [EVENT_SOURCE_GENERIC] = "generic",
		[EVENT_SOURCE_SYSFS] = "sysfs",      [EVENT_SOURCE_TABLES] = "tables",
		[EVENT_SOURCE_BUILT_IN] = "builtIn", [EVENT_SOURCE_LIBPFM] = "libpfm4",
		[EVENT_SOURCE_TRACEFS] = "tracefs",
	};

	return names[source];
}

void event_set_pmu(struct pmud_event *event, const char *pmu, uint32_t type)
{
	snprintf(event->pmu, sizeof(event->pmu), "%s", pmu);
	event->attr.type = type;
}

int event_ignore_sampling_term(struct pmud_event *event, const char *key, struct pmud_error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(ignored_terms); i++) {
		if (!text_equal_fold(key, ignored_terms[i]))
			continue;

		const int r = event_warn(
			event, "%s= is for sampling or the perf tool, and has no effect on a count",
			key);

		return r < 0 ? error_oom(error) : 1;
	}
	return 0;
}

static bool excludes_guests(const struct pmud_event *part, bool as_written)
{
	return part->attr.exclude_guest && !(as_written && part->guests_left_out);
}

static bool same_attr(const struct pmud_event *a, const struct pmud_event *b, bool as_written)
{
	const struct perf_event_attr *x = &a->attr;
	const struct perf_event_attr *y = &b->attr;

	return x->type == y->type && x->config == y->config && x->config1 == y->config1 &&
	       x->config2 == y->config2 && x->bp_type == y->bp_type &&
	       x->exclude_user == y->exclude_user && x->exclude_kernel == y->exclude_kernel &&
	       x->exclude_hv == y->exclude_hv && x->exclude_host == y->exclude_host &&
	       excludes_guests(a, as_written) == excludes_guests(b, as_written) &&
	       x->exclude_idle == y->exclude_idle;
}

static bool same_parts(const struct pmud_event *a, const struct pmud_event *b, bool as_written)
{
	const bool bound = a->coverage != EVENT_COVERS_ALL;

	if (a->failure != 0 || b->failure != 0)
		return a->failure == b->failure;
	if (a->coverage != b->coverage)
		return false;
	for (; a && b; a = a->next, b = b->next)
		if (!same_attr(a, b, as_written) ||
		    ((bound || a->type_unknown || b->type_unknown) && !text_equal(a->pmu, b->pmu)))
			return false;
	return !a && !b;
}

bool event_same_encoding(const struct pmud_event *a, const struct pmud_event *b)
{
	return same_parts(a, b, false);
}

bool event_same_counter(const struct pmud_event *a, const struct pmud_event *b)
{
	return text_equal(a->name, b->name) && same_parts(a, b, true);
}

void event_list_truncate(struct pmud_event_list *list, size_t count)
{
	while (list->count > count)
		event_deinit(&list->events[--list->count]);
}

void event_list_deinit(struct pmud_event_list *list)
{
	event_list_truncate(list, 0);
	free(TAKE(list->events));
}

struct pmud_event *event_list_find_name(const struct pmud_event_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (text_equal(list->events[i].name, name))
			return &list->events[i];
	return NULL;
}

int event_list_add(struct pmud_event_list *list, struct pmud_event *event)
{
	struct pmud_event *slot = ARRAY_APPEND(list->events, list->count);

	if (!slot)
		return -ENOMEM;
	*slot = *event;
	slot->leader = list->count - 1;
	*event = (struct pmud_event){};
	return 0;
}

int event_list_name_hidden(const struct pmud_event_list *list, struct pmud_event *event)
{
	size_t number = 2;

	for (size_t i = 0; i < list->count; i++)
		number += list->events[i].hidden && event_same_encoding(&list->events[i], event);

	event->hidden = true;
	return event_rename(event, text_format("%s#%zu", event->name, number));
}

bool event_list_leaves_out_guests(const struct pmud_event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->events[i].guests_left_out)
			return true;
	return false;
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

const char *pmud_event_pmu(const struct pmud_event *event)
{
	return event->pmu;
}

const struct pmud_event *pmud_event_next_pmu(const struct pmud_event *event)
{
	return event->next;
}

int pmud_event_attr(const struct pmud_event *event, struct perf_event_attr *attr, size_t size)
{
	/* The first version with room for config2. */
	if (size < PERF_ATTR_SIZE_VER1 || size > UINT32_MAX)
		return -EINVAL;
	if (event->type_unknown)
		return -ENODEV;
	memset(attr, 0, size);
	memcpy(attr, &event->attr, MIN(size, sizeof(event->attr)));
	attr->size = (uint32_t)size;
	return 0;
}

int pmud_event_perfevtsel(const struct pmud_event *event, uint64_t *ret)
{
	if (!event_has_perfevtsel(event))
		return -ENODATA;
	*ret = event->perfevtsel;
	return 0;
}

int event_list_make_name_unique(const struct pmud_event_list *list, struct pmud_event *event)
{
	int r = 0;

	while (r >= 0 && event_list_find_name(list, event->name))
		r = event_rename(event, text_format("%s:ukh", event->name));
	return r;
}
