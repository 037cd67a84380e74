#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct pmud_error *error, const char *format, ...)
{
	const int saved = errno;
	va_list arguments;

	if (!error)
		return;

	/* Through a copy, so that the old message may be one of the arguments. */
	struct pmud_error formatted = {};

	va_start(arguments, format);
	vsnprintf(formatted.message, sizeof(formatted.message), format, arguments);
	va_end(arguments);
	*error = formatted;
	errno = saved;
}

void error_prefix(struct pmud_error *error, const char *format, ...)
{
	/* A long place must not crowd out the cause. */
	char place[sizeof(error->message) / 3];
	va_list arguments;

	if (!error)
		return;

	va_start(arguments, format);
	const int length = vsnprintf(place, sizeof(place), format, arguments);
	va_end(arguments);
	error_format(error, "%s%s: %s", place, length >= (int)sizeof(place) ? "..." : "",
	             error->message);
}
