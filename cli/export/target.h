/* pmuctl's sink: the file, and a line of progress if the standard error is a terminal. */
#pragma once

#include "cli/export/output-file.h"
#include "lib/export/export.h"

struct export_target {
	struct sink sink;
	struct export_file file;

	struct progress progress;
	/* When to draw the line next, or UINT64_MAX for never. */
	uint64_t draw_ns;
	bool is_drawn;
};

#define EXPORT_TARGET_EMPTY               \
	{                                 \
		.file = EXPORT_FILE_EMPTY \
	}

int export_target_init(struct export_target *target, const char *path,
                       const struct export_format *format, struct pmud_error *error);
void export_target_deinit(struct export_target *target);

/* Takes the line of progress away, before a message. */
void export_target_hide_progress(struct export_target *target);
