#include "cli/top/detail-view.h"

#include "cli/top/draw.h"
#include "cli/top/keys.h"

enum {
	/* The page starts below the screen's title, the name and the tabs. */
	FIRST_LINE = 3
};

static const struct {
	const char *name;
	uint64_t ms;
} spans[] = {
	{ "1min", 60000 },
	{ "5min", 300000 },
	{ "all", 0 },
	{ "10s", 10000 },
};

static const char *const titles[N_PAGES] = {
	[PAGE_OVERVIEW] = "1 Overview",
	[PAGE_COUNTERS] = "2 Counters",
	[PAGE_FUNCTIONS] = "3 Functions",
	[PAGE_MEMORY] = "4 Memory",
	[PAGE_MISPREDICTIONS] = "5 Mispredictions",
	[PAGE_WHY] = "6 Why",
};

int detail_view_open(struct detail_view *view, const struct row_list_entry *entry, bool is_device)
{
	view->name = strndup(entry->path, entry->length);
	view->title = entry->row && entry->row->label ? strdup(entry->row->label) : NULL;
	view->is_device = is_device;
	view->page = is_device ? PAGE_COUNTERS : PAGE_OVERVIEW;
	view->pager = (struct pager){};
	if (!view->name)
		return -ENOMEM;
	return is_device ? 0
	                 : report_fetcher_open(&view->fetcher, view->name, spans[view->span].ms);
}

void detail_view_close(struct detail_view *view)
{
	free(TAKE(view->name));
	free(TAKE(view->title));
	report_fetcher_close(&view->fetcher);
	why_fetcher_close(&view->why);
}

/* The last minute is the verb's own default, with which it also works without a history. */
static void ask_why(struct detail_view *view)
{
	struct time_window window = report_fetcher_window(&view->fetcher);

	if (view->page != PAGE_WHY)
		return;
	if (window.to_ns == 0 && view->span > 0)
		window = time_window_last(window.span_ns > 0 ? window.span_ns : UINT64_MAX);
	why_fetcher_start(&view->why, view->fetcher.invocation, view->fetcher.pattern, window);
}

static int fetch_again(struct detail_view *view)
{
	const int r = report_fetcher_open(&view->fetcher, view->name, spans[view->span].ms);

	if (r >= 0)
		ask_why(view);
	return r;
}

int detail_view_set_time(struct detail_view *view, uint64_t until_ns)
{
	view->fetcher.until_ns = until_ns;
	if (!view->name || view->is_device)
		return 0;
	return fetch_again(view);
}

int detail_view_handle_key(struct detail_view *view, int key)
{
	const int step = key_tab_step(key) + key_horizontal_step(key);
	const int number = key == 'y' ? PAGE_WHY : key - '1';
	const bool is_number = number >= 0 && number < N_PAGES;

	if (key == KEY_ESCAPE || key == 'q' || key_is_backspace(key)) {
		detail_view_close(view);
	} else if (pager_handle_key(&view->pager, key) || view->is_device) {
		return 0;
	} else if (key == 'w') {
		view->span = (view->span + 1) % ARRAY_SIZE(spans);
		return fetch_again(view);
	} else if (step != 0 || is_number) {
		const int page = is_number ? number : (int)view->page + step + N_PAGES;

		view->page = (enum detail_page)(page % N_PAGES);
		view->pager = (struct pager){};
		ask_why(view);
	}
	return 0;
}

int detail_view_draw(struct detail_view *view, const struct model *model)
{

	_cleanup_free_ char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);
	struct page_writer writer = { view->name,    view->is_device,
		                      model,         &view->fetcher,
		                      &view->why,    .out = out,
		                      .width = COLS, .height = LINES - FIRST_LINE - 1 };
	char keys[96];

	if (!out)
		return -ENOMEM;

	const int r = detail_page_write(&writer, view->page);

	if (fclose(out) != 0 || r < 0)
		return -ENOMEM;
	snprintf(keys, sizeof(keys), "? help  q back  %s",
	         view->fetcher.until_ns > 0 ? "[] {} () time" : "p pause");
	draw_text(1, 0, COLS, FIT_PATH, STYLE_SELECTED, view->title ?: view->name);
	if (!view->is_device) {
		draw_tabs(2, titles, N_PAGES, view->page);
		snprintf(keys + strlen(keys), sizeof(keys) - strlen(keys),
		         "  Tab page  w span of samples: %s", spans[view->span].name);
	}
	pager_draw(&view->pager, FIRST_LINE, text, keys);
	return 0;
}
