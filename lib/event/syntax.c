#include "lib/event/syntax.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <ctype.h>

#define SEPARATORS "," TEXT_SPACE
#define QUOTES "\"'"

void syntax_list_deinit(struct syntax_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->items[i].text);
		free(list->items[i].group_modifiers);
	}
	free(list->items);
	*list = (struct syntax_list){};
}

static bool is_quote(char c)
{
	return c == '\'' || c == '"';
}

/* Outside slashes, quotes only have to come in pairs: they may enclose one event or many. */
static const char *skip_quotes(const char *p, const char **open_quote)
{
	for (; is_quote(*p); p++) {
		if (!*open_quote)
			*open_quote = p;
		else if (**open_quote == *p)
			*open_quote = NULL;
	}
	return p;
}

/* In mem:0x1000/8:w the slash introduces a length, not terms. */
static bool is_length_slash(const char *event, const char *slash)
{
	return text_after_fold(event, "mem:") && slash == strchr(event, '/') &&
	       isdigit((uint8_t)slash[1]);
}

/* Copies one event and moves the cursor past it. Between slashes, a comma does not end it. */
static int scan_event(const char **cursor, const char **open_quote, struct buffer *out,
                      struct pmud_error *error)
{
	const char *p = *cursor;
	bool in_terms = false;

	if (*p == '#' || *p == ';')
		return error_set(error, -EINVAL,
		                 "unexpected '%c': separate events with commas, and give a comment "
		                 "a line of its own",
		                 *p);

	while (*p != '\0' && (in_terms || !strchr(SEPARATORS "{}", *p))) {
		if (!in_terms && is_quote(*p)) {
			p = skip_quotes(p, open_quote);
			continue;
		}

		const char *end = is_quote(*p) ? strchr(p + 1, *p) : p;

		if (!end)
			return error_set(error, -EINVAL, "'%.80s' lacks its closing quote",
			                 *cursor);
		if (*p == '/' && !is_length_slash(*cursor, p))
			in_terms = !in_terms;
		if (!text_is_space(*p))
			buffer_append(out, p, (size_t)(end - p) + 1);
		p = end + 1;
	}
	if (in_terms)
		return error_set(error, -EINVAL, "'%.80s' lacks its closing '/'", *cursor);
	if (out->length > SYNTAX_EVENT_LENGTH_MAX)
		return error_set(error, -E2BIG, "'%.40s...' is longer than %d bytes", *cursor,
		                 SYNTAX_EVENT_LENGTH_MAX);
	*cursor = p;
	return 0;
}

static int add_event(struct syntax_list *list, const char *text, const char **cursor,
                     const char **open_quote, size_t leader, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer event = {};
	const size_t offset = (size_t)(*cursor - text);

	if (list->count == SYNTAX_LISTED_MAX)
		return error_set(error, -E2BIG, SYNTAX_TOO_LONG, SYNTAX_LISTED_MAX);

	const int r = scan_event(cursor, open_quote, &event, error);

	if (r < 0)
		return r;

	struct syntax_item *item = ARRAY_APPEND(list->items, list->count);

	if (!item)
		return error_oom(error);
	*item = (struct syntax_item){ .text = buffer_take(&event),
		                      .offset = offset,
		                      .leader = leader };
	return item->text ? 0 : error_oom(error);
}

static int close_group(struct syntax_list *list, const char **cursor, const char **open_quote,
                       size_t leader, struct pmud_error *error)
{
	const char *modifiers = skip_quotes(*cursor + 1, open_quote);
	const size_t length = strcspn(modifiers, SEPARATORS QUOTES "{}");

	if (leader == list->count)
		return error_set(error, -EINVAL, "a group is empty");
	if (length > 0 && *modifiers != ':')
		return error_set(error, -EINVAL,
		                 "expected ',' or ':MODIFIERS' after '}', not '%.40s'", modifiers);

	for (size_t i = leader; i < list->count; i++)
		list->items[i].in_group = true;
	for (size_t i = leader; length > 0 && i < list->count; i++) {
		list->items[i].group_modifiers = strndup(modifiers + 1, length - 1);
		if (!list->items[i].group_modifiers)
			return error_oom(error);
	}
	*cursor = modifiers + length;
	return 0;
}

int syntax_list_split(struct syntax_list *list, const char *text, struct pmud_error *error)
{
	const char *open_quote = NULL;
	const char *brace = NULL;
	size_t leader = 0;

	for (const char *p = text + strspn(text, SEPARATORS); *p != '\0';
	     p += strspn(p, SEPARATORS)) {
		int r = 0;

		list->error_offset = (size_t)(p - text);
		if (is_quote(*p)) {
			p = skip_quotes(p, &open_quote);
		} else if (*p == '{') {
			if (brace)
				return error_set(error, -EINVAL,
				                 "groups do not nest: is a '}' missing?");
			brace = p++;
			leader = list->count;
		} else if (*p == '}') {
			if (!brace)
				return error_set(error, -EINVAL, "'}' without a '{'");
			r = close_group(list, &p, &open_quote, leader, error);
			brace = NULL;
		} else {
			r = add_event(list, text, &p, &open_quote, brace ? leader : list->count,
			              error);
		}
		if (r < 0)
			return r;
	}
	if (open_quote) {
		list->error_offset = (size_t)(open_quote - text);
		return error_set(error, -EINVAL, "'%.80s' lacks its closing quote", open_quote);
	}
	if (brace) {
		list->error_offset = (size_t)(brace - text);
		return error_set(error, -EINVAL, "'{' without a '}'");
	}
	return 0;
}

/* strsep() for one delimiter, which does not count inside quotes. */
static char *cut_unquoted(char **rest, char delimiter)
{
	char *start = *rest;

	for (char *p = start; p && *p != '\0'; p++) {
		if (*p == delimiter) {
			*p = '\0';
			*rest = p + 1;
			return start;
		}
		if (is_quote(*p) && strchr(p + 1, *p))
			p = strchr(p + 1, *p);
	}
	*rest = NULL;
	return start;
}

int syntax_terms_split(char *text, struct syntax_terms *ret, struct pmud_error *error)
{
	ret->count = 0;
	while (text) {
		char *value = text_trim(cut_unquoted(&text, ','));

		if (*value == '\0')
			continue;
		if (ret->count == SYNTAX_TERMS_MAX)
			return error_set(error, -E2BIG, "more than %d terms", SYNTAX_TERMS_MAX);

		const char *key = strsep(&value, "=");

		ret->items[ret->count++] =
			(struct syntax_term){ key, value ? text_unquote(value) : NULL };
	}
	return 0;
}

int syntax_event_split(char *text, struct syntax_event *ret, struct pmud_error *error)
{
	struct syntax_terms terms;

	*ret = (struct syntax_event){ .head = text };
	text = strchr(text, '/');
	if (text && is_length_slash(ret->head, text))
		text = strchr(text + 1, '/');
	if (!text)
		return 0;
	*text++ = '\0';

	const int r = syntax_terms_split(cut_unquoted(&text, '/'), &terms, error);

	if (r < 0)
		return r;
	ret->modifiers = text ? text + (*text == ':') : "";

	for (size_t i = 0; i < terms.count; i++) {
		const struct syntax_term *term = &terms.items[i];

		if (!text_equal_fold(term->key, "name"))
			ret->terms.items[ret->terms.count++] = *term;
		else if (!term->value || *term->value == '\0')
			return error_set(error, -EINVAL, "name= needs a value");
		else
			ret->name = term->value;
	}
	return 0;
}
