/* Comparing, trimming and parsing strings, the same way in every locale. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TEXT_SPACE " \t\n\r\v\f"

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool text_equal_fold(const char *a, const char *b)
{
	return strcasecmp(a, b) == 0;
}

static inline bool text_is_space(char c)
{
	return c != '\0' && strchr(TEXT_SPACE, c);
}

/* What follows the prefix, or NULL. */
const char *text_after(const char *text, const char *prefix);
const char *text_after_fold(const char *text, const char *prefix);

bool text_ends_with(const char *text, const char *suffix);

/* Cuts white space off the end in place, and returns the first byte that is not white space. */
char *text_trim(char *text);

/* Takes one pair of matching quotes off, in place. */
char *text_unquote(char *text);

/* The whole text in base 10 or 16, or with base 0 in decimal, 0x or 0b. -EINVAL or -ERANGE. */
int text_to_u64(const char *text, uint32_t base, uint64_t *ret);

/* A finite number. With ret_end it may be followed by more, and otherwise it is the whole text. */
int text_to_double(const char *text, const char **ret_end, double *ret);

/* NULL without memory. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *text_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

struct text_list {
	char **items;
	size_t count;
};

void text_list_deinit(struct text_list *list);
int text_list_add(struct text_list *list, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Adds nothing if the list has that text already. */
int text_list_add_once(struct text_list *list, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
bool text_list_contains(const struct text_list *list, const char *text);
