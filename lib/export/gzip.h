/* A sink that compresses into another. It must not move once it is initialised. */
#pragma once

#include "lib/export/sink.h"

#include <zlib.h>

struct gzip {
	struct sink sink;
	struct sink *next;
	z_stream stream;
};

int gzip_init(struct gzip *gzip, struct sink *next, struct pmud_error *error);
void gzip_deinit(struct gzip *gzip);

/* Leaves the end of the stream pending in the next sink. */
int gzip_finish(struct gzip *gzip, struct pmud_error *error);
