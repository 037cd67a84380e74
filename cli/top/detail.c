#include "cli/top/detail.h"

#include "cli/top/keys.h"
#include "cli/top/paint.h"

enum {
	/* Under the first line, the name and the tabs. */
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

static const char *const titles[PAGE_COUNT] = {
	[PAGE_OVERVIEW] = "1 Overview",
	[PAGE_COUNTERS] = "2 Counters",
	[PAGE_FUNCTIONS] = "3 Functions",
	[PAGE_MEMORY] = "4 Memory",
	[PAGE_MISPREDICTIONS] = "5 Mispredictions",
};

int detail_open(struct detail *detail, const struct entry *entry, bool is_device)
{
	detail->name = strndup(entry->path, entry->length);
	detail->is_device = is_device;
	detail->page = is_device ? PAGE_COUNTERS : PAGE_OVERVIEW;
	detail->pager = (struct pager){};
	if (!detail->name)
		return -ENOMEM;
	return is_device ? 0 : samples_open(&detail->samples, detail->name, spans[detail->span].ms);
}

void detail_close(struct detail *detail)
{
	free(TAKE(detail->name));
	samples_close(&detail->samples);
}

int detail_press(struct detail *detail, int key)
{
	const int step = key_tab_step(key) + (key == KEY_RIGHT || key == 'l') -
	                 (key == KEY_LEFT || key == 'h');
	const bool is_number = key >= '1' && key < '1' + PAGE_COUNT;

	if (key == KEY_ESCAPE || key == 'q' || key_is_backspace(key)) {
		detail_close(detail);
	} else if (pager_press(&detail->pager, key) || detail->is_device) {
		return 0;
	} else if (key == 'w') {
		detail->span = (detail->span + 1) % ARRAY_SIZE(spans);
		return samples_open(&detail->samples, detail->name, spans[detail->span].ms);
	} else if (step != 0 || is_number) {
		const int page = is_number ? key - '1' : (int)detail->page + step + PAGE_COUNT;

		detail->page = (enum page_kind)(page % PAGE_COUNT);
		detail->pager = (struct pager){};
	}
	return 0;
}

int detail_draw(struct detail *detail, const struct board *board)
{
	const struct subject subject = { detail->name, detail->is_device, board, &detail->samples };
	_cleanup_free_ char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);
	char keys[80] = "? help  q back  p pause";

	if (!out)
		return -ENOMEM;

	const int r = pages_write(out, detail->page, &subject, COLS, LINES - FIRST_LINE - 1);

	if (fclose(out) != 0 || r < 0)
		return -ENOMEM;
	paint((struct field){ 1, 0, COLS }, FIT_PATH, STYLE_SELECTED, detail->name);
	if (!detail->is_device) {
		paint_tabs(2, titles, PAGE_COUNT, detail->page);
		snprintf(keys + strlen(keys), sizeof(keys) - strlen(keys),
		         "  Tab page  w span of samples: %s", spans[detail->span].name);
	}
	pager_draw(&detail->pager, FIRST_LINE, text, keys);
	return 0;
}
