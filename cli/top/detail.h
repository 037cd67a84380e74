/* The view of one cgroup or device: its pages, and the reports that they are written from. */
#pragma once

#include "cli/top/listing.h"
#include "cli/top/pager.h"
#include "cli/top/pages.h"

struct detail {
	/* NULL while it is closed. */
	char *name;
	bool is_device;
	enum page_kind page;
	/* Which of the spans. It outlasts a closing. */
	size_t span;
	struct pager pager;
	struct samples samples;
};

int detail_open(struct detail *detail, const struct entry *entry, bool is_device);
void detail_close(struct detail *detail);

int detail_press(struct detail *detail, int key);

/* All but the first line. */
int detail_draw(struct detail *detail, const struct board *board);
