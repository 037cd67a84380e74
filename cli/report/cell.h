/*
 * Adds the members of a report's rows to a table. Each function adds one cell, which is empty if
 * the member is missing, unless its comment says otherwise.
 */
#pragma once

#include "cli/common/member.h"
#include "cli/common/table.h"
#include "lib/base/buffer.h"

/* Appends a row's symbol to the text of a cell, or its file if it has no symbol. */
void cell_write_function(struct buffer *text, const json_t *row);

/* Two cells: a percentage and its bar. */
void cell_add_share(struct table *table, double part, double whole);
void cell_add_percent(struct table *table, double fraction);
void cell_add_count(struct table *table, const json_t *row, const char *key);
/*
 * Two cells, of which one is empty: the row's samples, or its events as a time if the report is of
 * a clock.
 */
void cell_add_samples_or_time(struct table *table, const json_t *row, const char *samples_key,
                              const char *events_key, const json_t *report);
void cell_add_mean(struct table *table, const json_t *row, const char *key);
/* Adds "unknown" if the member is missing. */
void cell_add_name(struct table *table, const json_t *row, const char *key);
/*
 * code is an object of the varlink type Code, in io.pmud.reports. The first function adds
 * "function+0x1c", else "file+0x401c", else the address. The second adds "file.c:12".
 */
void cell_add_code(struct table *table, const json_t *code);
void cell_add_source(struct table *table, const json_t *code);
/* Two cells: the row's symbol and its file. */
void cell_add_function(struct table *table, const json_t *row);
/* Four cells: a branch's share of the report's mispredictions with its bar, its count and rate. */
void cell_add_mispredictions(struct table *table, const json_t *row, const json_t *report);
