#include "cli/report/owners.h"

#include "cli/common/cgroup-label.h"
#include "cli/report/cell.h"
#include "lib/base/cleanup.h"

#include <inttypes.h>

/* The members that a table takes its figures from. */
struct figure_keys {
	const char *samples;
	const char *events;
};

static const struct figure_keys self_keys = { "samples", "events" };
static const struct figure_keys total_keys = { "totalSamples", "totalEvents" };

/* A task's IDs come first, so that no comm can pass for them. */
static void write_owner(const json_t *owner, struct buffer *out)
{
	if (!json_object_get(owner, "pid")) {
		_cleanup_free_ char *label = cgroup_label_of_object(owner);

		buffer_puts(out, label && *label != '\0' ? label : "(unknown)");
		out->failed |= !label;
		return;
	}
	buffer_printf(out, "%" PRId64, member_integer(owner, "pid"));
	if (json_object_get(owner, "tid"))
		buffer_printf(out, "/%" PRId64, member_integer(owner, "tid"));
	if (member_integer(owner, "instance") > 1)
		buffer_printf(out, "#%" PRId64, member_integer(owner, "instance"));
	if (*member_string(owner, "comm") != '\0')
		buffer_printf(out, " %s", member_string(owner, "comm"));
}

/* Adds the figures of a function or of an owner, and then the text, which it empties. */
static void add_row(const struct report_view *view, struct table *table, const json_t *row,
                    const struct figure_keys *keys, struct buffer *text)
{
	cell_add_share(table, member_number(row, keys->events), view->events);
	cell_add_samples_or_time(table, row, keys->samples, keys->events, view->report);
	cell_add_mean(table, row, "meanLatency");
	table_add(table, "%s", buffer_text(text));
	table->failed |= text->failed;
	buffer_clear(text);
}

static void add_function(const struct report_view *view, struct table *table,
                         const json_t *function, const struct figure_keys *keys)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const int64_t omitted = member_integer(function, "omittedOwners");
	double remaining = member_number(function, keys->events);

	cell_write_function(&text, function);
	add_row(view, table, function, keys, &text);
	MEMBER_FOREACH(owner, function, "owners") {
		buffer_puts(&text, "  ");
		write_owner(owner, &text);
		add_row(view, table, owner, keys, &text);
		remaining -= member_number(owner, keys->events);
	}
	if (omitted > 0) {
		cell_add_share(table, remaining, view->events);
		table_add_cells(table, "\t\t");
		table_add(table, "  (%s more)", member_exact(function, "omittedOwners").text);
	}
}

static void add_owner(const struct report_view *view, struct table *table, const json_t *owner)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	write_owner(owner, &text);
	add_row(view, table, owner, &self_keys, &text);
}

static void add_self(const struct report_view *view, struct table *table, const json_t *function)
{
	add_function(view, table, function, &self_keys);
}

static void add_total(const struct report_view *view, struct table *table, const json_t *function)
{
	add_function(view, table, function, &total_keys);
}

void owners_print(struct report_view *view)
{
	static const struct report_section owners = {
		"owners", "Owners", "rlrrrs", "SHARE\t\tSAMPLES\tTIME\tLATENCY\tOWNER", add_owner,
	};
	static const struct report_section functions = {
		"symbols", "Owners of each function",
		"rlrrrs",  "SELF\t\tSAMPLES\tTIME\tLATENCY\tFUNCTION AND OWNERS",
		add_self,
	};

	if (member_size(view->report, "owners") == 0)
		return;
	section_print(view, &owners);
	section_print(view, &functions);
}

void owners_print_totals(struct report_view *view)
{
	static const struct report_section totals = {
		"totals",  "Owners of each function with all that it called",
		"rlrrrs",  "TOTAL\t\tSAMPLES\tTIME\tLATENCY\tFUNCTION AND OWNERS",
		add_total,
	};

	if (member_size(view->report, "owners") > 0)
		section_print(view, &totals);
}
