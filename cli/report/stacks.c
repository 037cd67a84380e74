/* Prints the report of stacks. */
#include "cli/report/cell.h"
#include "cli/report/owners.h"
#include "cli/report/printer.h"
#include "cli/report/tree.h"
#include "cli/report/unwinding.h"

static void add_total(const struct report_view *view, struct table *table, const json_t *row)
{
	cell_add_share(table, member_number(row, "totalEvents"), view->events);
	cell_add_percent(table, member_number(row, "events") / view->events);
	cell_add_samples_or_time(table, row, "totalSamples", "totalEvents", view->report);
	cell_add_function(table, row);
}

/* Without call chains, the totals would only repeat the table of functions. */
static bool has_callers(const json_t *report)
{
	MEMBER_FOREACH(row, report, "totals")
		if (member_integer(row, "totalSamples") != member_integer(row, "samples"))
			return true;
	return false;
}

void stacks_print_functions(struct report_view *view)
{
	static const struct report_section totals = {
		"totals",  "Functions with all that they called",
		"rlrrrss", "TOTAL\t\tSELF\tSAMPLES\tTIME\tFUNCTION\tFILE",
		add_total,
	};

	section_print(view, &section_functions);
	owners_print(view);
	if (has_callers(view->report)) {
		section_print(view, &totals);
		owners_print_totals(view);
	}
	tree_print(view);
}

static void print_stacks(struct report_view *view)
{
	unwinding_print(stdout, view->report);
	stacks_print_functions(view);
}

const struct report_printer stacks_printer = { "Stacks", print_stacks };
