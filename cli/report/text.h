/* A report's JSON as tables. It may have come over a socket, so any member may be missing. */
#pragma once

#include "cli/common/table.h"
#include "lib/report/report.h"

#include <jansson.h>

/* Returns the exit status. */
int report_text_print(enum sample_kind kind, const json_t *report);

/* The rest is for the files that print each kind. */

struct page {
	const json_t *report;
	int width;
	/* The sum of the periods that the tables are of. */
	double events;
	/* A failure sticks. */
	int status;
};

/* One of the report's arrays as a table. */
struct section {
	const char *key;
	const char *title;
	/* As in struct table. */
	const char *alignment;
	const char *headings;
	void (*add_row)(const struct page *page, struct table *table, const json_t *row);
};

void report_memory_print(struct page *page);
void report_branches_print(struct page *page);

/* What a memory report's tables are of, such as "loads", or NULL if the samples do not say. */
const char *report_memory_operations(const json_t *tables);
/* The same as a line, with the event and the threshold. */
void report_memory_describe(const json_t *tables, struct buffer *out);

/* Whether only the loads that missed L1 have a latency in those tables. */
bool report_memory_times_only_misses(const json_t *tables);

/* A column of latencies is headed as one of misses where the report says so. */
void section_add_headings(const struct section *section, const json_t *report, struct table *table);

/* Prints nothing if there are no rows. */
void page_print_rows(struct page *page, const struct section *section, const json_t *rows);
void page_print_section(struct page *page, const struct section *section);

/* The hottest functions, by their own samples. */
extern const struct section functions_section;
/* Where a memory report's data was. */
extern const struct section levels_section;

/* Each of these adds one cell, which is empty where the member is missing, unless it says so. */

/* Two cells: a percentage and its bar. */
void cell_share(struct table *table, double part, double whole);
void cell_percent(struct table *table, double fraction);
void cell_count(struct table *table, const json_t *row, const char *key);
void cell_mean(struct table *table, const json_t *row, const char *key);
/* "unknown" where it is missing. */
void cell_name(struct table *table, const json_t *row, const char *key);
/* Of a Code: "function+0x1c", else "file+0x401c", else the address. */
void cell_code(struct table *table, const json_t *code);
void cell_source(struct table *table, const json_t *code);

/* NAN where it is missing. */
double member_number(const json_t *object, const char *key);
