#define NCURSES_WIDECHAR 1

#include "cli/top/draw.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/text.h"

#include <curses.h>
#include <langinfo.h>
#include <wchar.h>

static const struct {
	attr_t attributes;
	/* -1 for the terminal's default. */
	short colour;
} styles[N_STYLES] = {
	[STYLE_PLAIN] = { A_NORMAL, -1 },
	[STYLE_STRONG] = { A_BOLD, -1 },
	[STYLE_FAINT] = { A_DIM, -1 },
	[STYLE_BAR] = { A_REVERSE, -1 },
	[STYLE_SELECTED] = { A_REVERSE, COLOR_CYAN },
	[STYLE_HISTORY] = { A_NORMAL, COLOR_CYAN },
	[STYLE_ESTIMATE] = { A_NORMAL, COLOR_YELLOW },
	[STYLE_FAULT] = { A_BOLD, COLOR_RED },
	[STYLE_ALARM] = { A_REVERSE | A_BOLD, COLOR_RED },
};

static const wchar_t graphic_glyphs[] = L"▁▂▃▄▅▆▇█▏▎▍▌▋▊▉·…│├└─▼▲‹›";
static const wchar_t ascii_fallbacks[] = L"_.,-=+*#|||||||?*||`-v^<>";

_Static_assert(sizeof(graphic_glyphs) == sizeof(ascii_fallbacks), "a glyph has no fallback");

/* Text as wide characters, all of which the locale can draw. width is in columns. */
struct glyphs {
	wchar_t *items;
	size_t count;
	int width;
};

static void glyphs_deinit(struct glyphs *glyphs)
{
	free(glyphs->items);
}

static wchar_t for_locale(wchar_t glyph)
{
	const wchar_t *graphic = glyph < 0x80 ? NULL : wcschr(graphic_glyphs, glyph);

	return graphic && !text_equal(nl_langinfo(CODESET), "UTF-8")
	               ? ascii_fallbacks[graphic - graphic_glyphs]
	               : glyph;
}

/* Terminals disagree on what joiners and variation selectors do to the width. */
static bool is_drawable(wchar_t glyph)
{
	return wcwidth(glyph) >= 0 && !(glyph >= 0x200b && glyph <= 0x200f) &&
	       !(glyph >= 0xfe00 && glyph <= 0xfe0f);
}

static void glyphs_add(struct glyphs *glyphs, wchar_t glyph)
{
	glyphs->items[glyphs->count++] = glyph;
	glyphs->width += wcwidth(glyph);
}

/* The result is empty if memory runs out. */
static struct glyphs glyphs_of(const char *text)
{
	_cleanup_(buffer_deinit) struct buffer printable = {};
	struct glyphs glyphs = {};

	escape_printable(&printable, text);
	glyphs.items = calloc(3 * printable.length + 1, sizeof(*glyphs.items));
	for (const char *at = buffer_text(&printable); glyphs.items && *at != '\0';) {
		uint32_t point = 0;
		const size_t length = escape_decode_utf8(at, &point);
		const wchar_t glyph = for_locale((wchar_t)point);

		if (is_drawable(glyph))
			glyphs_add(&glyphs, glyph);
		for (size_t i = 0; !is_drawable(glyph) && i < length; i++) {
			glyphs_add(&glyphs, L'%');
			glyphs_add(&glyphs, L"0123456789ABCDEF"[(uint8_t)at[i] >> 4]);
			glyphs_add(&glyphs, L"0123456789ABCDEF"[at[i] & 0xf]);
		}
		at += MAX(length, 1);
	}
	return glyphs;
}

int draw_width(const char *text)
{
	_cleanup_(glyphs_deinit) struct glyphs glyphs = glyphs_of(text);

	return glyphs.width;
}

void draw_init(void)
{
	const char *no_colour = getenv("NO_COLOR");

	if ((no_colour && *no_colour != '\0') || !has_colors() || start_color() == ERR ||
	    use_default_colors() == ERR)
		return;
	for (int style = 1; style < N_STYLES; style++)
		init_pair((short)style, styles[style].colour, -1);
}

/* These two draw as many glyphs from the start, or the end, as fit. They return the width. */
static int add_head(const wchar_t *items, size_t count, int room)
{
	int width = 0;
	size_t n = 0;

	while (n < count && width + wcwidth(items[n]) <= room)
		width += wcwidth(items[n++]);
	if (n > 0)
		addnwstr(items, (int)n);
	return width;
}

static int add_tail(const wchar_t *items, size_t count, int room)
{
	size_t first = count;

	for (int width = 0; first > 0 && width + wcwidth(items[first - 1]) <= room;)
		width += wcwidth(items[--first]);
	while (first < count && wcwidth(items[first]) == 0)
		first++;
	return add_head(items + first, count - first, room);
}

static int add_ellipsis(void)
{
	const wchar_t ellipsis = for_locale(L'…');

	return add_head(&ellipsis, 1, 1);
}

static void add_shortened(const struct glyphs *glyphs, enum draw_fit fit, int room)
{
	const wchar_t *slash = fit == FIT_PATH ? wcsrchr(glyphs->items, L'/') : NULL;
	const wchar_t *first = slash ? slash + 1 : glyphs->items;
	const size_t count = glyphs->count - (size_t)(first - glyphs->items);

	if (slash && wcswidth(first, count) + 2 <= room) {
		const wchar_t *end = first + count;

		/* Keep as many whole components as fit. */
		for (const wchar_t *at = slash; at > glyphs->items; at--)
			if (*at == L'/' && wcswidth(at, (size_t)(end - at)) < room)
				slash = at;
		room -= add_ellipsis();
		add_head(slash, (size_t)(end - slash), room);
	} else if (slash && wcswidth(first, count) <= room) {
		add_head(first, count, room);
	} else if (fit == FIT_PATH || fit == FIT_ENDS) {
		room -= add_head(first, count, (room - 1) * 2 / 3);
		room -= add_ellipsis();
		add_tail(first, count, room);
	} else {
		add_head(first, count, room - 1);
		add_ellipsis();
	}
}

void draw_text(int y, int x, int width, enum draw_fit fit, enum draw_style style, const char *text)
{
	const int room = MIN(width, COLS - x);

	if (room <= 0 || move(y, x) == ERR)
		return;

	_cleanup_(glyphs_deinit) struct glyphs glyphs = glyphs_of(text);
	const bool has_colour = COLOR_PAIRS > N_STYLES && styles[style].colour >= 0;

	attr_set(styles[style].attributes, has_colour ? (short)style : 0, NULL);
	hline(' ', room);
	if (glyphs.width > room) {
		add_shortened(&glyphs, fit, room);
		return;
	}
	if (fit == FIT_RIGHT)
		move(y, x + room - glyphs.width);
	add_head(glyphs.items, glyphs.count, room);
}

void draw_line(int y, enum draw_style style, const char *format, ...)
{
	_cleanup_free_ char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = text_vformat(format, arguments);
	va_end(arguments);
	draw_text(y, 0, COLS, FIT_LEFT, style, text ? text : "out of memory");
}

void draw_tabs(int y, const char *const *titles, size_t count, size_t current)
{
	size_t first = current;
	int x = 0;

	for (int used = draw_width(titles[current]) + 2; first > 0; first--) {
		used += draw_width(titles[first - 1]) + 2;
		if (used > COLS)
			break;
	}
	for (size_t i = first; i < count && x < COLS; i++) {
		_cleanup_free_ char *title = text_format(i == current ? "[%s]" : " %s ", titles[i]);

		if (!title)
			return;
		draw_text(y, x, COLS, FIT_LEFT, i == current ? STYLE_STRONG : STYLE_PLAIN, title);
		x += draw_width(title);
	}
}
