/* pmuctl list: searches the events, presets and metrics of a host. */
#include "cli/common/output.h"
#include "cli/common/table.h"
#include "cli/common/target-host.h"
#include "cli/common/verb.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"
#include "lib/client/varlink.h"
#include "lib/event/unknown-name.h"
#include "lib/plan/event-search.h"

#include <sys/ioctl.h>

enum {
	DESCRIPTION_WIDTH_MIN = 24,
};

static const char *profile_key_of(const json_t *entry)
{
	const char *kind = member_string(entry, "kind");

	if (text_equal(kind, "event"))
		return "";
	return text_equal(kind, "preset") ? "Preset=" : "Metric=";
}

/* The width that the terminal has left for descriptions. INT_MAX if stdout is no terminal. */
static int description_width(const json_t *reply)
{
	struct winsize size;
	size_t widest = 0;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0)
		return INT_MAX;
	MEMBER_FOREACH(entry, reply, "events")
		widest = MAX(widest,
		             strlen(profile_key_of(entry)) + strlen(member_string(entry, "name")));
	return MAX(size.ws_col - (int)widest - (int)strlen("HERE    libpfm4  "),
	           DESCRIPTION_WIDTH_MIN);
}

static void add_entry(struct table *table, const json_t *entry, int width)
{
	const json_t *countable = json_object_get(entry, "countable");
	const char *description = member_string(entry, "description");
	const bool deprecated = member_bool(entry, "deprecated");
	const bool cut = strlen(description) > (size_t)width;

	if (json_is_null(countable))
		table_add(table, "?");
	else
		table_add(table, "%s", json_is_true(countable) ? "yes" : "no");
	table_add(table, "%s%s", profile_key_of(entry), member_string(entry, "name"));
	table_add(table, "%s", member_string(entry, "source"));

	/* Do not cut in the middle of a character. */
	if (cut)
		width -= (int)strlen("...");
	while (cut && (description[width] & 0xc0) == 0x80)
		width--;
	table_add(table, "%s%.*s%s",
	          deprecated && !strcasestr(description, "deprecated") ? "Deprecated. " : "", width,
	          description, cut ? "..." : "");
}

/* Prints the commonest reason why entries cannot be counted on this host. */
static void explain_uncountable(const json_t *reply)
{
	_cleanup_json_ json_t *counts = json_object();
	const char *commonest = NULL;
	json_int_t most = 0;

	MEMBER_FOREACH(entry, reply, "events") {
		const char *reason = member_string(entry, "reason");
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

static int print_entries(const json_t *reply)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "llll" };
	const int width = description_width(reply);

	table_add_cells(&table, "HERE\tNAME\tFROM\tDESCRIPTION");
	MEMBER_FOREACH(entry, reply, "events")
		add_entry(&table, entry, width);

	const int status = table_print(&table, true);

	fflush(stdout);
	explain_uncountable(reply);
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
	if (target_host_new_encoder(invocation, &encoder) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	struct planner planner = target_host_planner(encoder);

	planner_run_self_test(&planner);
	json_begin_object(&out, NULL);
	if (event_search_write_json(&out, &planner, buffer_text(&pattern), &error) < 0)
		return output_failure("%s", error.message);
	json_end_object(&out);

	const char *why_missing = tables_why_missing(encoder->tables, TABLE_CORE);

	if (why_missing && text_after(encoder->cpu.name, "GenuineIntel"))
		output_message("some names are missing: %s", why_missing);
	if (invocation->json)
		return output_json_text(&out);

	_cleanup_json_ json_t *reply = json_loads(buffer_text(&out), 0, NULL);

	if (!reply || pattern.failed)
		return output_failure("out of memory");
	if (member_size(reply, "events") > 0)
		return print_entries(reply);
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
