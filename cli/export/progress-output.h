/*
 * pmuctl's implementation of struct export_output. It writes to an output file, and shows a
 * progress line if the standard error is a terminal.
 */
#pragma once

#include "cli/export/output-file.h"
#include "lib/export/export.h"

struct progress_output {
	/* Must be first: the callbacks cast a pointer to it to a struct progress_output. */
	struct export_output base;
	struct output_file file;

	struct export_progress progress;
	/* When to draw the line next, or UINT64_MAX for never. */
	uint64_t draw_ns;
	bool is_drawn;
};

int progress_output_init(struct progress_output *output, const char *path,
                         const struct export_format *format, struct pmud_error *error);
void progress_output_deinit(struct progress_output *output);

/* Erases the progress line, so that a message can be printed. */
void progress_output_clear_line(struct progress_output *output);
