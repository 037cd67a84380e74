/* Scrolls lines of text. A line that starts with a space is body text, and any other is a title. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pager {
	size_t first;
	/* Set by pager_draw(). */
	size_t first_max;
	int height;
};

/* Draws the text from line y down, and the list of keys on the last line of the screen. */
void pager_draw(struct pager *pager, int y, const char *text, const char *keys);

/* Returns whether the key is one that scrolls. */
bool pager_handle_key(struct pager *pager, int key);
