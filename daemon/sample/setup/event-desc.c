#include "daemon/sample/setup/event-desc.h"

static bool is_same(const struct event_desc *desc, const struct event_set *event_set,
                    const char *name, const struct sampling_spec *event)
{
	/* NOLINTNEXTLINE(*-memory-comparison,cert-exp42-c,cert-flp37-c): the ABI has no padding. */
	return memcmp(&desc->event.attr, &event->attr, sizeof(event->attr)) == 0 &&
	       desc->leader_config == event->leader_config && text_equal(desc->name, name) &&
	       desc->event_set.identity == event_set->identity &&
	       desc->event_set.description == event_set->description &&
	       text_equal(desc->event_set.note.message, event_set->note.message);
}

struct event_desc *event_desc_get(struct event_desc_list *descs, const struct event_set *event_set,
                                  const char *name, const struct sampling_spec *event)
{
	struct event_desc *desc = NULL;

	LIST_FOREACH(desc, descs, link)
		if (is_same(desc, event_set, name, event))
			return event_desc_ref(desc);

	desc = malloc(sizeof(*desc));
	if (!desc)
		return NULL;
	*desc = (struct event_desc){
		.references = 1,
		.event_set = *event_set,
		.event = { .attr = event->attr, .name = desc->name },
		.leader_config = event->leader_config,
	};
	snprintf(desc->name, sizeof(desc->name), "%s", name);
	LIST_INSERT_HEAD(descs, desc, link);
	return desc;
}

struct event_desc *event_desc_ref(struct event_desc *desc)
{
	desc->references++;
	return desc;
}

void event_desc_unref(struct event_desc *desc)
{
	if (!desc || --desc->references > 0)
		return;
	LIST_REMOVE(desc, link);
	free(desc);
}
