/* The keys that mean the same in every view. */
#pragma once

#include "lib/base/array.h"

#include <curses.h>

enum {
	KEY_ESCAPE = 0x1b,
	KEY_CONTROL_L = 'L' - '@',
	KEY_CONTROL_U = 'U' - '@',
};

static inline bool key_is_enter(int key)
{
	return key == '\r' || key == '\n' || key == KEY_ENTER;
}

static inline bool key_is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == '\b' || key == 0x7f;
}

/* If the key moves up or down, moves *position between 0 and last, and returns true. */
static inline bool key_moves(int key, size_t *position, size_t last, int page)
{
	const size_t step = key == KEY_PPAGE || key == KEY_NPAGE ? (size_t)MAX(page, 1) : 1;

	if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
		*position -= MIN(*position, step);
	else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
		*position = MIN(*position + step, last);
	else if (key == KEY_HOME || key == 'g')
		*position = 0;
	else if (key == KEY_END || key == 'G')
		*position = last;
	else
		return false;
	return true;
}

/* 1 for a key that moves right, -1 for one that moves left, or 0. */
static inline int key_horizontal_step(int key)
{
	return (key == KEY_RIGHT || key == 'l') - (key == KEY_LEFT || key == 'h');
}

/* 1 for the next tab, -1 for the one before, or 0. */
static inline int key_tab_step(int key)
{
	return (key == '\t') - (key == KEY_BTAB);
}
