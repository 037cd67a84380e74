/* A sink that compresses into another. It must not move once it is initialised. */
#pragma once

#include "lib/export/export-output.h"

#include <zlib.h>

struct gzip {
	struct export_output output;
	struct export_output *next;
	z_stream stream;
};

int gzip_init(struct gzip *gzip, struct export_output *next, struct pmud_error *error);
void gzip_deinit(struct gzip *gzip);

/* Leaves the end of the stream pending in the next sink. */
int gzip_finish(struct gzip *gzip, struct pmud_error *error);
