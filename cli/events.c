#include "events.h"

#include "base/array.h"
#include "table.h"
#include "varlink/json-writer.h"

#include <inttypes.h>

struct flag {
	const char *json_name;
	const char *name;
	bool set;
};

enum {
	FLAG_COUNT = 8
};

static void get_flags(const struct perf_event_attr *attr, struct flag ret[static FLAG_COUNT])
{
	const struct flag flags[FLAG_COUNT] = {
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

/* The name of the first event of its group, or NULL for an event that stands alone. */
static const char *group_name(const struct pmud_event_list *list, const struct pmud_event *event)
{
	return event_list_group_size(list, event->leader) > 1 ? list->events[event->leader].name
	                                                      : NULL;
}

static void add_bits(struct table *table, bool shown, uint64_t bits)
{
	if (shown)
		table_add(table, "0x%" PRIx64, bits);
	else
		table_add_cells(table, "");
}

static void add_event(struct table *table, const struct pmud_event_list *list,
                      const struct pmud_event *event)
{
	_cleanup_(buffer_deinit) struct buffer names = {};
	struct flag flags[FLAG_COUNT];

	table_add(table, "%s", event->name);
	table_add(table, "%s", group_name(list, event) ? group_name(list, event) : "");
	if (event->failure != 0) {
		table_add_cells(table, "-\t-\t-\t\t\t\t");
		return;
	}

	table_add(table, "%s", event->pmu);
	table_add(table, "%" PRIu32, event->attr.type);
	add_bits(table, true, event->attr.config);
	add_bits(table, event->attr.config1 != 0, event->attr.config1);
	add_bits(table, event->attr.config2 != 0, event->attr.config2);
	add_bits(table, event->vendor != CPU_VENDOR_NOT_X86, event->perfevtsel);

	get_flags(&event->attr, flags);
	for (size_t i = 0; i < FLAG_COUNT; i++)
		if (flags[i].set)
			buffer_printf(&names, "%s ", flags[i].name);
	if (event->attr.precise_ip > 0)
		buffer_printf(&names, "precise=%d ", event->attr.precise_ip);
	table->failed |= names.failed;
	table_add(table, "%s", names.data ? text_trim(names.data) : "");
}

int events_print(const struct pmud_event_list *list, const char *indent)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "lllrlllll", .indent = indent };

	table_add_cells(&table,
	                "EVENT\tGROUP\tPMU\tTYPE\tCONFIG\tCONFIG1\tCONFIG2\tPERFEVTSEL\tFLAGS");
	for (size_t i = 0; i < list->count; i++)
		add_event(&table, list, &list->events[i]);
	return table_print(&table, true);
}

static void write_encoding(struct buffer *out, const struct pmud_event *event)
{
	struct flag flags[FLAG_COUNT];

	json_write_string(out, "pmu", event->pmu);
	json_write_count(out, "type", event->attr.type);
	json_write_hex(out, "config", event->attr.config);
	json_write_hex(out, "config1", event->attr.config1);
	json_write_hex(out, "config2", event->attr.config2);
	get_flags(&event->attr, flags);
	for (size_t i = 0; i < FLAG_COUNT; i++)
		json_write_bool(out, flags[i].json_name, flags[i].set);
	json_write_count(out, "precise", event->attr.precise_ip);

	if (event->vendor != CPU_VENDOR_NOT_X86)
		json_write_hex(out, "perfevtsel", event->perfevtsel);
	else
		json_write_null(out, "perfevtsel");
	json_write_float(out, "scale", event->scale);
	json_write_string(out, "unit", event->unit[0] != '\0' ? event->unit : NULL);

	json_begin_array(out, "warnings");
	for (size_t i = 0; i < event->warnings.count; i++)
		json_write_string(out, NULL, event->warnings.items[i]);
	json_end_array(out);
}

void events_write_json(struct buffer *out, const struct pmud_event_list *list)
{
	json_begin_array(out, "events");
	for (size_t i = 0; i < list->count; i++) {
		const struct pmud_event *event = &list->events[i];

		json_begin_object(out, NULL);
		json_write_string(out, "name", event->name);
		json_write_string(out, "group", group_name(list, event));
		if (event->failure != 0)
			json_write_string(out, "error", event->failure_reason);
		else
			write_encoding(out, event);
		json_end_object(out);
	}
	json_end_array(out);
}
