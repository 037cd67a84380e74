#include "cli/common/events.h"

#include "cli/common/output.h"
#include "cli/common/table.h"
#include "lib/config/settings.h"
#include "lib/format/event-json.h"

#include <inttypes.h>

int events_new_encoder(const struct invocation *invocation, struct pmud_encoder **ret)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(diagnostics_deinit) struct diagnostics ignored = {};
	struct settings settings = settings_default();
	const char *tables = invocation->tables;
	struct pmud_error error;

	if (!tables && settings_load(PMUD_SETTINGS, &settings, &ignored) &&
	    settings.tables[0] != '\0')
		tables = settings.tables;
	if ((invocation->cpu || invocation->sysfs ? encoder_new_offline : pmud_encoder_new)(
		    invocation->cpu, invocation->sysfs, &encoder, &error) < 0)
		return output_failure("%s", error.message);

	const int r = pmud_encoder_set_tables(encoder, tables, &error);

	if (r < 0 && invocation->tables)
		return output_failure("--tables: %s", error.message);
	if (r < 0)
		output_message("warning: %s", error.message);
	*ret = TAKE(encoder);
	return EXIT_SUCCESS;
}

struct planner events_planner(const struct pmud_encoder *encoder)
{
	/* A named model gets the same answer on every host, also on one of that model. */
	return (struct planner){ .encoder = encoder, .may_try = !encoder->offline };
}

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

/* Each reason is printed once, and rows refer to it by number. */
static void add_fit(struct table *table, const struct event_fit *item, struct text_list *notes)
{
	size_t note = 0;

	if (!item->reason) {
		table_add(table, "%s",
		          item->kind == EVENT_FIT_UNKNOWN ? "" : fit_kind_name(item->kind));
		return;
	}
	while (note < notes->count && !text_equal(notes->items[note], item->reason))
		note++;
	table->failed |= note == notes->count && text_list_add(notes, "%s", item->reason) < 0;
	table_add(table, "%s [%zu]", fit_kind_name(item->kind), note + 1);
}

int events_print(const struct pmud_event_list *list, const struct fit_prediction *forecast,
                 const char *indent)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "lllrllllll",
		                                       .indent = indent };
	_cleanup_(text_list_deinit) struct text_list notes = {};

	table_add_cells(&table,
	                "EVENT\tGROUP\tPMU\tTYPE\tCONFIG\tCONFIG1\tCONFIG2\tPERFEVTSEL\tFLAGS");
	table_add_cells(&table, forecast ? "FIT" : "FROM");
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
			if (forecast)
				add_fit(&table, &forecast->items[i], &notes);
			else
				add_source(&table, part);
		}
	}

	const int status = table_print(&table, true);

	for (size_t i = 0; i < notes.count; i++)
		output_line(stdout, "%s[%zu] %s", indent ? indent : "", i + 1, notes.items[i]);
	return status;
}
