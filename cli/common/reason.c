#include "cli/common/reason.h"

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"

#include <errno.h>

enum {
	REASONS_MAX = 32
};

/* The bounds of EVENT in "cannot VERB EVENT[ on CPU N]: CAUSE (ERRNO: TEXT)". */
struct event_place {
	size_t start;
	size_t end;
};

/* The place is empty if the reason has another form. */
static struct event_place find_event(const char *reason)
{
	const char *verb = strstr(reason, "cannot ");
	const char *event = verb ? strchr(verb + strlen("cannot "), ' ') : NULL;
	const char *cause = event ? strstr(event, ": ") : NULL;

	if (!cause || !strstr(cause, " (E"))
		return (struct event_place){};

	const char *cpu = strstr(event, " on CPU ");

	return (struct event_place){ (size_t)(event - reason),
		                     (size_t)((cpu && cpu < cause ? cpu : cause) - reason) };
}

int reason_add_once(struct text_list *reasons, const char *reason, size_t max)
{
	reason = reason_shorten(reason);

	const struct event_place place = find_event(reason);

	for (size_t i = 0; i < reasons->count; i++) {
		char *known = reasons->items[i];

		if (text_equal(known, reason))
			return (int)i;
		if (place.end == 0 || strncmp(known, reason, place.start) != 0 ||
		    !text_equal(known + find_event(known).end, reason + place.end))
			continue;

		char *shared = text_format("%.*s these events%s", (int)place.start, reason,
		                           reason + place.end);

		if (!shared)
			return -ENOMEM;
		free(known);
		reasons->items[i] = shared;
		return (int)i;
	}
	if (reasons->count >= max)
		return -ENOSPC;
	return text_list_add(reasons, "%s", reason) < 0 ? -ENOMEM : (int)reasons->count - 1;
}

void reason_list_deinit(struct reason_list *list)
{
	for (size_t i = 0; i < list->reasons.count; i++)
		text_list_deinit(&list->events[i]);
	free(list->events);
	text_list_deinit(&list->reasons);
}

int reason_list_add(struct reason_list *list, const char *event, const char *reason,
                    const char **ret_first)
{
	if (!list->events)
		list->events = calloc(REASONS_MAX, sizeof(*list->events));
	if (!list->events)
		return -ENOMEM;

	const int index = reason_add_once(&list->reasons, reason, REASONS_MAX);

	if (index < 0)
		return index == -ENOSPC ? 0 : index;
	if (text_list_add_once(&list->events[index], "%s", event) < 0)
		return -ENOMEM;
	if (ret_first)
		*ret_first = list->events[index].items[0];
	return 0;
}

char *reason_list_format(const struct reason_list *list, size_t index)
{
	_cleanup_(buffer_deinit) struct buffer line = {};
	const struct text_list *events = &list->events[index];

	for (size_t i = 0; i < events->count; i++)
		buffer_printf(&line, "%s%s", i > 0 ? ", " : "", events->items[i]);
	buffer_printf(&line, ": %s", list->reasons.items[index]);
	return buffer_take(&line);
}
