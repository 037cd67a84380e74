#include "cli/top/pager.h"

#include "cli/top/draw.h"
#include "cli/top/keys.h"

#include <string.h>

void pager_draw(struct pager *pager, int y, const char *text, const char *keys)
{
	const size_t height = (size_t)MAX(LINES - 1 - y, 1);
	size_t count = 0;

	for (const char *at = text; (at = strchr(at, '\n')); at++)
		count++;
	pager->height = (int)height;
	pager->first_max = count - MIN(count, height);
	pager->first = MIN(pager->first, pager->first_max);

	for (size_t i = 0; i < MIN(count, pager->first + height); i++) {
		const size_t length = strcspn(text, "\n");

		if (i >= pager->first)
			draw_line(y++, *text == ' ' ? STYLE_PLAIN : STYLE_STRONG, "%.*s",
			          (int)length, text);
		text += length + 1;
	}
	draw_line(LINES - 1, STYLE_BAR, "%s%s", keys,
	          pager->first < pager->first_max ? "  ▼ more" : "");
}

bool pager_handle_key(struct pager *pager, int key)
{
	return key_moves(key, &pager->first, pager->first_max, pager->height);
}
