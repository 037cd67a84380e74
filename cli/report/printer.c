#include "cli/report/printer.h"

#include "cli/common/output.h"
#include "lib/base/timestamp.h"
#include "lib/sample/wait-kind.h"

#include <inttypes.h>

#define PRINTER_ADDRESS(kind, name, section) &name##_printer,

static const struct report_printer *const printers[] = { FOR_EACH_SAMPLE_KIND(PRINTER_ADDRESS) };

/* The standard error of a sum of fewer samples than this is more than a tenth. */
enum {
	FEW_SAMPLES = 100
};

static void print_source(const json_t *source)
{
	const char *event = member_string(source, "event");
	const struct number_text samples = member_count_of(source, "samples", "sample");
	const double events = member_number(source, "events");

	if (member_is(source, "unit", "ns"))
		output_line(stdout, "  made from %s: %s for %s %s", event, samples.text,
		            number_duration(events).text,
		            text_after(event, OFFCPU_EVENT_NAME) ? "blocked" : "of CPU time");
	else
		output_line(stdout, "  made from %s: %s for %s event%s", event, samples.text,
		            number_short(events).text, events == 1 ? "" : "s");
	/* Where every event was sampled the figures are exact, as they are for a few sleeps. */
	if (member_number(source, "samples") < FEW_SAMPLES &&
	    events > member_number(source, "samples") && !text_after(event, OFFCPU_EVENT_NAME))
		output_line(stdout,
		            "    with so few samples, these figures are only rough estimates");
	if (*member_string(source, "fallback") != '\0')
		output_line(stdout, "    %s", member_string(source, "fallback"));
}

static void print_summary(const char *title, const json_t *report)
{
	/* The daemon knows only how many samples the whole host has lost. */
	const bool is_upper_bound =
		member_integer(report, "fromNs") > 0 && member_integer(report, "lost") > 0;
	const bool is_hidden = json_is_null(json_object_get(report, "lost"));

	output_line(stdout, "%s of %s: %s, %s%s lost", title, member_string(report, "name"),
	            member_count_of(report, "samples", "sample").text,
	            is_upper_bound ? "at most " : "",
	            is_hidden ? "some" : member_exact(report, "lost").text);
	if (member_integer(report, "fromNs") > 0)
		printf("  from %s\n",
		       timestamp_format_range((uint64_t)member_integer(report, "fromNs"),
		                              (uint64_t)member_integer(report, "toNs"))
		               .text);
	if (member_integer(report, "cgroups") > 1)
		printf("  in %" PRId64 " cgroups\n", member_integer(report, "cgroups"));
	if (*member_string(report, "cpu") != '\0')
		output_line(stdout, "  on %s", member_string(report, "cpu"));
	MEMBER_FOREACH(source, report, "sources")
		print_source(source);
}

int report_printer_print(enum sample_kind kind, const json_t *report)
{
	struct report_view view = { report, table_screen_width(), member_number(report, "events"),
		                    EXIT_SUCCESS };

	print_summary(printers[kind]->title, report);
	printers[kind]->print(&view);
	if (member_size(report, "notes") > 0)
		putchar('\n');
	MEMBER_FOREACH(note, report, "notes")
		if (json_is_string(note))
			output_line(stdout, "%s", json_string_value(note));
	return view.status;
}
