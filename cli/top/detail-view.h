/*
 * top's view of one cgroup or device: which page is shown, and the reports that pages are made of.
 */
#pragma once

#include "cli/top/detail-page.h"
#include "cli/top/pager.h"
#include "cli/top/row-list.h"

struct detail_view {
	/* The cgroup's path or the device's name. NULL while the view is closed. */
	char *name;
	/* Its row's label, or NULL. */
	char *title;
	bool is_device;
	enum detail_page page;
	/* How far back the samples go, as an index into spans[]. It outlasts closing the view. */
	size_t span;
	struct pager pager;
	struct report_fetcher fetcher;
	struct why_fetcher why;
};

int detail_view_open(struct detail_view *view, const struct row_list_entry *entry, bool is_device);
void detail_view_close(struct detail_view *view);

/* For the past: makes the samples end at that time, whether or not the view is open. */
int detail_view_set_time(struct detail_view *view, uint64_t until_ns);

int detail_view_handle_key(struct detail_view *view, int key);

/* Draws all but the first line of the screen. */
int detail_view_draw(struct detail_view *view, const struct model *model);
