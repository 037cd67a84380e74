#include "cli/common/events.h"
#include "cli/common/output.h"
#include "cli/common/table.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"
#include "lib/client/varlink.h"
#include "lib/event/unknown-name.h"
#include "lib/plan/event-search.h"

#include <sys/ioctl.h>

enum {
	DESCRIPTION_WIDTH_MIN = 24,
};

static const char *key_of(const json_t *entry)
{
	const char *kind = member_string(entry, "kind");

	if (text_equal(kind, "event"))
		return "";
	return text_equal(kind, "preset") ? "Preset=" : "Metric=";
}

/* What a terminal has left for descriptions. A pipe gets them whole. */
static int description_width(const json_t *entries)
{
	struct winsize size;
	size_t widest = 0;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0)
		return INT_MAX;
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const json_t *entry = json_array_get(entries, i);

		widest = MAX(widest, strlen(key_of(entry)) + strlen(member_string(entry, "name")));
	}
	return MAX(size.ws_col - (int)widest - (int)strlen("HERE    libpfm4  "),
	           DESCRIPTION_WIDTH_MIN);
}

static void add_entry(struct table *table, const json_t *entry, int width)
{
	const json_t *countable = json_object_get(entry, "countable");
	const char *description = member_string(entry, "description");
	const bool deprecated = json_is_true(json_object_get(entry, "deprecated"));
	const bool cut = strlen(description) > (size_t)width;

	table_add(table, "%s",
	          json_is_null(countable)   ? "?"
	          : json_is_true(countable) ? "yes"
	                                    : "no");
	table_add(table, "%s%s", key_of(entry), member_string(entry, "name"));
	table_add(table, "%s", member_string(entry, "source"));

	/* Never in the middle of a character. */
	for (width -= cut ? 3 : 0; cut && (description[width] & 0xc0) == 0x80;)
		width--;
	table_add(table, "%s%.*s%s",
	          deprecated && !strcasestr(description, "deprecated") ? "Deprecated. " : "", width,
	          description, cut ? "..." : "");
}

/* The commonest reason speaks for the rest. */
static void explain_refusals(const json_t *entries)
{
	_cleanup_json_ json_t *counts = json_object();
	const char *commonest = NULL;
	json_int_t most = 0;

	for (size_t i = 0; i < json_array_size(entries); i++) {
		const char *reason = member_string(json_array_get(entries, i), "reason");
		const json_int_t count = member_integer(counts, reason) + 1;

		if (*reason == '\0' ||
		    json_object_set_new(counts, reason, json_integer(count)) < 0 || count <= most)
			continue;
		most = count;
		commonest = reason;
	}
	if (commonest)
		output_message("%" JSON_INTEGER_FORMAT " not marked yes: %s%s", most, commonest,
		               json_object_size(counts) > 1 ? "; --json has the others' reasons"
		                                            : "");
}

static int print_entries(const json_t *entries)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "llll" };
	const int width = description_width(entries);

	table_add_cells(&table, "HERE\tNAME\tFROM\tDESCRIPTION");
	for (size_t i = 0; i < json_array_size(entries); i++)
		add_entry(&table, json_array_get(entries, i), width);

	const int status = table_print(&table, true);

	fflush(stdout);
	explain_refusals(entries);
	return status;
}

static void explain_none(const struct pmud_encoder *encoder, const char *pattern)
{
	struct suggestion_list nearest = { .typed = pattern };

	unknown_name_offer_events(encoder, &nearest);
	output_message("nothing matches '%s'%s", pattern, suggestion_list_hint(&nearest));
}

static int run(const struct invocation *invocation)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(buffer_deinit) struct buffer pattern = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct pmud_error error;

	for (size_t i = 0; i < invocation->n_arguments; i++)
		buffer_printf(&pattern, "%s%s", i > 0 ? " " : "", invocation->arguments[i]);
	if (events_new_encoder(invocation, &encoder) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	struct planner planner = events_planner(encoder);

	planner_run_self_test(&planner);
	json_begin_object(&out, NULL);
	if (event_search_write_json(&out, &planner, buffer_text(&pattern), &error) < 0)
		return output_failure("%s", error.message);
	json_end_object(&out);

	const char *excuse = tables_why_missing(encoder->tables, TABLE_CORE);

	if (excuse && text_after(encoder->cpu.name, "GenuineIntel"))
		output_message("some names are missing: %s", excuse);
	if (invocation->json)
		return output_json_text(&out);

	_cleanup_json_ json_t *reply = json_loads(buffer_text(&out), 0, NULL);
	const json_t *entries = json_object_get(reply, "events");

	if (!reply || pattern.failed)
		return output_failure("out of memory");
	if (json_array_size(entries) > 0)
		return print_entries(entries);
	explain_none(encoder, buffer_text(&pattern));
	return EXIT_FAILURE;
}

const struct verb list_verb = {
	.name = "list",
	.synopsis = "[PATTERN]...",
	.summary = "search events, presets and metrics, and mark those that this host can count",
	.examples = "pmuctl list tlb miss\n"
		    "pmuctl list 'BR_MISP*' --cpu GenuineIntel-6-8F --tables ~/perfmon\n"
		    "pmuctl list preset",
	.options = OPTION_CPU | OPTION_SYSFS | OPTION_TABLES,
	.arguments_max = SIZE_MAX,
	.run = run,
};
