/*
 * The only code that puts text on the screen. It takes any bytes: control characters, and those
 * that the locale lacks, are drawn as %XX. Without UTF-8, blocks and lines are drawn in ASCII.
 */
#pragma once

#include <stddef.h>

enum draw_style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_BAR,
	STYLE_SELECTED,
	STYLE_HISTORY,
	STYLE_ESTIMATE,
	STYLE_FAULT,
	STYLE_ALARM,
	N_STYLES
};

/* How text is aligned, and which part is cut if it is too long. */
enum draw_fit {
	FIT_LEFT,
	FIT_RIGHT,
	/* Left, and it loses its middle. */
	FIT_ENDS,

	/* Left-aligned. Leading components are cut before the last one is. */
	FIT_PATH,
};

/* Sets up colours, unless $NO_COLOR is set. curses must be running. */
void draw_init(void);

/* Fills width columns from y and x, as far as they lie on the screen. */
void draw_text(int y, int x, int width, enum draw_fit fit, enum draw_style style, const char *text);

/* A whole line, from the left. */
void draw_line(int y, enum draw_style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* A line of titles, the current one in brackets and always in view. */
void draw_tabs(int y, const char *const *titles, size_t count, size_t current);

/* The number of columns that the text would take. */
int draw_width(const char *text);
