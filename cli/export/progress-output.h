/* pmuctl's sink: the file, and a line of progress if the standard error is a terminal. */
#pragma once

#include "cli/export/output-file.h"
#include "lib/export/export.h"

struct progress_output {
	struct export_output output;
	struct output_file file;

	struct export_progress progress;
	/* When to draw the line next, or UINT64_MAX for never. */
	uint64_t draw_ns;
	bool is_drawn;
};

#define PROGRESS_OUTPUT_EMPTY             \
	{                                 \
		.file = OUTPUT_FILE_EMPTY \
	}

int progress_output_init(struct progress_output *target, const char *path,
                         const struct export_format *format, struct pmud_error *error);
void progress_output_deinit(struct progress_output *target);

/* Takes the line of progress away, before a message. */
void progress_output_hide_progress(struct progress_output *target);
