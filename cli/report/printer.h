/*
 * Prints a report's JSON as text. Each sample kind has a printer, in a file named after the kind:
 * memory.c, branches.c, stacks.c or offcpu.c.
 */
#pragma once

#include "cli/report/section.h"
#include "lib/perf/sample-kind.h"

struct report_printer {
	const char *title;
	/* Prints everything between the summary and the notes. */
	void (*print)(struct report_view *view);
};

#define DECLARE_PRINTER(kind, name, section) extern const struct report_printer name##_printer;
FOR_EACH_SAMPLE_KIND(DECLARE_PRINTER)

/* The tables and trees that the reports of stacks and of time blocked share. */
void stacks_print_functions(struct report_view *view);

/* Returns the exit status. */
int report_printer_print(enum sample_kind kind, const json_t *report);
