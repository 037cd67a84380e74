#include "cli/common/event-table.h"

#include "cli/common/table.h"
#include "lib/format/event-json.h"

#include <inttypes.h>

static void add_bits(struct table *table, bool shown, uint64_t bits)
{
	if (shown)
		table_add(table, "0x%" PRIx64, bits);
	else
		table_add_cells(table, "");
}

static void add_flags(struct table *table, const struct pmud_event *part)
{
	static const char *const accesses[] = { "", "r", "w", "rw", "x" };
	_cleanup_(buffer_deinit) struct buffer names = {};
	struct event_flag flags[EVENT_FLAG_COUNT];

	event_get_flags(part, flags);
	for (size_t i = 0; i < EVENT_FLAG_COUNT; i++)
		if (flags[i].set)
			buffer_printf(&names, "%s ", flags[i].name);
	if (part->attr.precise_ip > 0)
		buffer_printf(&names, "precise=%d ", part->attr.precise_ip);
	if (part->attr.bp_type > 0 && part->attr.bp_type <= 4)
		buffer_printf(&names, "access=%s ", accesses[part->attr.bp_type]);
	table->failed |= names.failed;
	table_add(table, "%s", names.data ? text_trim(names.data) : "");
}

/* part is the encoding of an event on one of its PMUs. */
static void add_encoding(struct table *table, const struct pmud_event *part)
{
	table_add(table, "%s", part->pmu);
	if (part->type_unknown && part->attr.type == PERF_TYPE_RAW)
		table_add_cells(table, "?");
	else
		table_add(table, "%" PRIu32, part->attr.type);
	add_bits(table, true, part->attr.config);
	add_bits(table, part->attr.config1 != 0, part->attr.config1);
	add_bits(table, part->attr.config2 != 0, part->attr.config2);
	add_bits(table, event_has_perfevtsel(part), part->perfevtsel);
	add_flags(table, part);
}

static void add_source(struct table *table, const struct pmud_event *part)
{
	if (part->source == EVENT_SOURCE_TABLES)
		table_add(table, "tables: %s", basename(part->origin));
	else if (part->source == EVENT_SOURCE_BUILT_IN)
		table_add(table, "built in: %s", part->origin);
	else if (part->source == EVENT_SOURCE_LIBPFM)
		table_add(table, "libpfm4: %s", part->origin);
	else
		table_add(table, "%s",
		          part->source == EVENT_SOURCE_TEXT ? "" : event_source_name(part->source));
}

static void add_fit(struct table *table, const struct event_fit *item)
{
	if (item->kind == EVENT_FIT_UNKNOWN && !item->reason)
		table_add_cells(table, "");
	else
		table_add_with_note(table, fit_kind_name(item->kind), item->reason);
}

int event_table_print(const struct pmud_event_list *list, const struct fit_prediction *prediction,
                      const char *indent)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "lllrllllll",
		                                       .indent = indent };

	table_add_cells(&table,
	                "EVENT\tGROUP\tPMU\tTYPE\tCONFIG\tCONFIG1\tCONFIG2\tPERFEVTSEL\tFLAGS");
	table_add_cells(&table, prediction ? "FIT" : "FROM");
	for (size_t i = 0; i < list->count; i++) {
		const struct pmud_event *event = &list->events[i];
		const char *group = event_group_name(list, event);

		for (const struct pmud_event *part = event; part; part = part->next) {
			table_add(&table, "%s", event->name);
			table_add(&table, "%s", group ? group : "");
			if (event->failure != 0)
				table_add_cells(&table, "-\t-\t-\t\t\t\t");
			else
				add_encoding(&table, part);
			if (prediction)
				add_fit(&table, &prediction->items[i]);
			else
				add_source(&table, part);
		}
	}

	const int status = table_print(&table, true);

	table_print_notes(&table);
	return status;
}
