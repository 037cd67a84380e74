/* A section is one array of a report's JSON, printed as a table. */
#pragma once

#include "cli/common/table.h"

#include <jansson.h>

/* A report that is being printed. It may have come over a socket, so any member may be missing. */
struct report_view {
	const json_t *report;
	/* As in struct table. */
	int width;
	/* The sum of the periods of all its samples, which shares are relative to. */
	double events;
	/* The exit status. After a failure no more sections are printed. */
	int status;
};

struct report_section {
	/* The member that holds the rows, and the line above the table. Each may be NULL. */
	const char *key;
	const char *title;
	/* As in struct table. */
	const char *alignment;
	/* Separated by tabs. */
	const char *headings;
	void (*add_row)(const struct report_view *view, struct table *table, const json_t *row);
};

/* The hottest functions, by their own samples. Every kind of report has it. */
extern const struct report_section section_functions;

/* Whether only the loads that missed L1 have a latency in this report. */
bool section_times_only_misses(const json_t *report);

/* Adds the row of headings. If section_times_only_misses(), LATENCY becomes MISS LATENCY. */
void section_add_headings(const struct report_section *section, const json_t *report,
                          struct table *table);

/* These print nothing if there are no rows. The first takes the rows from section->key. */
void section_print(struct report_view *view, const struct report_section *section);
void section_print_rows(struct report_view *view, const struct report_section *section,
                        const json_t *rows);
