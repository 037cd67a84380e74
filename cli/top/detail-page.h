/*
 * Writes the pages of the detail view as plain lines for the pager. A line that starts with a space
 * is body text, and any other is a title.
 */
#pragma once

#include "cli/top/model.h"
#include "cli/top/report-fetcher.h"
#include "cli/top/why-fetcher.h"

enum detail_page {
	PAGE_OVERVIEW,
	PAGE_COUNTERS,
	PAGE_FUNCTIONS,
	PAGE_MEMORY,
	PAGE_MISPREDICTIONS,
	PAGE_WHY,
	N_PAGES
};

struct page_writer {
	/* The cgroup or device, and where its data is. */
	const char *name;
	bool is_device;
	const struct model *model;
	const struct report_fetcher *fetcher;
	const struct why_fetcher *why;

	FILE *out;
	int width;
	/* The overview shortens its tables to suit this. */
	int height;

	/* Set by detail_page_write(). is_brief is true for the overview page. */
	bool is_brief;
	bool failed;
};

int detail_page_write(struct page_writer *writer, enum detail_page page);
