/*
 * The JSON inside an HTML page. The page has it in script elements, each with an id. "data" is the
 * samples', and pmuctl may put others before that. page/types.js describes them all.
 */
#pragma once

#include "lib/export/export-output.h"

#define HTML_PAGE_DATA_TAG "<script id=\"data\" type=\"application/json\">\n"

/* Writes JSON as the content of a script element. */
int html_page_write_json(const char *json, struct export_output *output, struct pmud_error *error);

/* Writes a whole element. */
int html_page_write_element(const char *id, const char *json, struct export_output *output,
                            struct pmud_error *error);
