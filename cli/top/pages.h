/*
 * What top says of one cgroup or device, written as plain lines. A line that starts with a space is
 * body, and any other a title.
 */
#pragma once

#include "cli/top/model.h"
#include "cli/top/samples.h"

enum page_kind {
	PAGE_OVERVIEW,
	PAGE_COUNTERS,
	PAGE_FUNCTIONS,
	PAGE_MEMORY,
	PAGE_MISPREDICTIONS,
	PAGE_COUNT
};

struct subject {
	const char *name;
	bool is_device;
	const struct board *board;
	const struct samples *samples;
};

/* The overview shortens its tables to suit the height. */
int pages_write(FILE *out, enum page_kind kind, const struct subject *subject, int width,
                int height);
