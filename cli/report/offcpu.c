/* Prints the off-CPU report: the kinds of wait, where the program waited, and then its stacks. */
#include "cli/report/cell.h"
#include "cli/report/printer.h"
#include "cli/report/unwinding.h"

static void add_wait(const struct report_view *view, struct table *table, const json_t *row)
{
	cell_add_share(table, member_number(row, "events"), view->events);
	cell_add_samples_or_time(table, row, "samples", "events", view->report);
	cell_add_name(table, row, "kind");
}

static void add_site(const struct report_view *view, struct table *table, const json_t *row)
{
	add_wait(view, table, row);
	cell_add_function(table, row);
}

static void print_offcpu(struct report_view *view)
{
	static const struct report_section waits = {
		"waits", "Kinds of wait", "rlrrl", "SHARE\t\tSAMPLES\tTIME\tWAIT", add_wait,
	};
	static const struct report_section sites = {
		"sites",   "Where the program waited",
		"rlrrlss", "SHARE\t\tSAMPLES\tTIME\tWAIT\tFUNCTION\tFILE",
		add_site,
	};

	unwinding_print(stdout, view->report);
	section_print(view, &waits);
	section_print(view, &sites);
	stacks_print_functions(view);
}

const struct report_printer offcpu_printer = { "Time blocked", print_offcpu };
