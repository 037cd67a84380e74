#include "lib/base/text.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>

const char *text_after(const char *text, const char *prefix)
{
	const size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *text_after_fold(const char *text, const char *prefix)
{
	const size_t length = strlen(prefix);

	return strncasecmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text);
	const size_t tail = strlen(suffix);

	return length >= tail && text_equal(text + length - tail, suffix);
}

char *text_trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && text_is_space(text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, TEXT_SPACE);
}

char *text_unquote(char *text)
{
	const size_t length = strlen(text);

	if (length < 2 || (text[0] != '"' && text[0] != '\'') || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

int text_to_u64(const char *text, uint32_t base, uint64_t *ret)
{
	const char *digits = "0123456789";

	if (base != 10 && text_after_fold(text, "0x")) {
		base = 16;
		text += 2;
	} else if (base == 0 && text_after_fold(text, "0b")) {
		base = 2;
		text += 2;
	} else if (base == 0) {
		base = 10;
	}
	if (base != 10)
		digits = base == 2 ? "01" : "0123456789abcdefABCDEF";

	/* strtoull() alone would take a sign, spaces and a second 0x. */
	if (*text == '\0' || text[strspn(text, digits)] != '\0')
		return -EINVAL;
	errno = 0;
	*ret = strtoull(text, NULL, (int)base);
	return errno == 0 ? 0 : -ERANGE;
}

int text_to_double(const char *text, const char **ret_end, double *ret)
{
	/* A program that links libpmud may run where the decimal point is a comma. */
	locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
	char *end = NULL;

	if (!plain)
		return -ENOMEM;
	*ret = strtod_l(text, &end, plain);
	freelocale(plain);

	if (end == text || (!ret_end && *end != '\0'))
		return -EINVAL;
	if (ret_end)
		*ret_end = end;
	return isfinite(*ret) ? 0 : -ERANGE;
}

char *text_vformat(const char *format, va_list arguments)
{
	char *text = NULL;

	return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

char *text_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = text_vformat(format, arguments);
	va_end(arguments);
	return text;
}

void text_list_deinit(struct text_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct text_list){};
}

int text_list_add(struct text_list *list, const char *format, ...)
{
	char **item = ARRAY_APPEND(list->items, list->count);
	va_list arguments;

	if (!item)
		return -ENOMEM;

	va_start(arguments, format);
	*item = text_vformat(format, arguments);
	va_end(arguments);
	if (!*item) {
		list->count--;
		return -ENOMEM;
	}
	return 0;
}

int text_list_add_once(struct text_list *list, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	_cleanup_free_ char *text = text_vformat(format, arguments);

	va_end(arguments);
	if (!text)
		return -ENOMEM;
	return text_list_contains(list, text) ? 0 : text_list_add(list, "%s", text);
}

bool text_list_contains(const struct text_list *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (text_equal(list->items[i], text))
			return true;
	return false;
}
