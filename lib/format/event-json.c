#include "lib/format/event-json.h"

#include "lib/base/json-writer.h"

void event_get_flags(const struct pmud_event *event, struct event_flag ret[static EVENT_FLAG_COUNT])
{
	const struct perf_event_attr *attr = &event->attr;
	const struct event_flag flags[EVENT_FLAG_COUNT] = {
		{ "excludeUser", "exclude_user", attr->exclude_user },
		{ "excludeKernel", "exclude_kernel", attr->exclude_kernel },
		{ "excludeHv", "exclude_hv", attr->exclude_hv },
		{ "excludeHost", "exclude_host", attr->exclude_host },
		{ "excludeGuest", "exclude_guest", attr->exclude_guest },
		{ "excludeIdle", "exclude_idle", attr->exclude_idle },
		{ "pinned", "pinned", attr->pinned },
		{ "exclusive", "exclusive", attr->exclusive },
	};

	memcpy(ret, flags, sizeof(flags));
}

const char *event_group_name(const struct pmud_event_list *list, const struct pmud_event *event)
{
	return event_list_group_size(list, event->leader) > 1 ? list->events[event->leader].name
	                                                      : NULL;
}

static void write_counters(struct buffer *out, const char *key, uint32_t counters)
{
	json_begin_array(out, key);
	for (; counters != 0; counters &= counters - 1)
		json_write_count(out, NULL, (uint64_t)__builtin_ctz(counters));
	json_end_array(out);
}

static void write_encoding(struct buffer *out, const struct pmud_event *event,
                           const struct pmud_event *part)
{
	struct event_flag flags[EVENT_FLAG_COUNT];

	json_write_string(out, "pmu", part->pmu);
	if (part->type_unknown && part->attr.type == PERF_TYPE_RAW)
		json_write_null(out, "type");
	else
		json_write_count(out, "type", part->attr.type);
	json_write_hex(out, "config", part->attr.config);
	json_write_hex(out, "config1", part->attr.config1);
	json_write_hex(out, "config2", part->attr.config2);
	if (part->attr.type == PERF_TYPE_BREAKPOINT)
		json_write_count(out, "breakpointType", part->attr.bp_type);
	event_get_flags(part, flags);
	for (size_t i = 0; i < EVENT_FLAG_COUNT; i++)
		json_write_bool(out, flags[i].json_name, flags[i].set);
	json_write_count(out, "precise", part->attr.precise_ip);

	if (event_has_perfevtsel(part))
		json_write_hex(out, "perfevtsel", part->perfevtsel);
	else
		json_write_null(out, "perfevtsel");
	if (part->counters != 0 || part->fixed_only)
		write_counters(out, "generalCounters", part->counters);
	else
		json_write_null(out, "generalCounters");
	write_counters(out, "fixedCounters", part->fixed_counters);
	json_write_float(out, "scale", part->scale);
	json_write_string(out, "unit", part->unit[0] != '\0' ? part->unit : NULL);
	json_write_string(out, "source", event_source_name(part->source));
	json_write_string(out, "origin", part->origin);

	json_begin_array(out, "warnings");
	for (size_t i = 0; i < event->warnings.count; i++)
		json_write_string(out, NULL, event->warnings.items[i]);
	json_end_array(out);
}

void event_list_write_json(struct buffer *out, const struct pmud_event_list *list)
{
	json_begin_array(out, "events");
	for (size_t i = 0; i < list->count; i++) {
		const struct pmud_event *event = &list->events[i];

		for (const struct pmud_event *part = event; part && !event->hidden;
		     part = part->next) {
			json_begin_object(out, NULL);
			json_write_string(out, "name", event->name);
			json_write_string(out, "group", event_group_name(list, event));
			if (event->failure != 0)
				json_write_string(out, "error", event->failure_reason);
			else
				write_encoding(out, event, part);
			json_end_object(out);
		}
	}
	json_end_array(out);
}
