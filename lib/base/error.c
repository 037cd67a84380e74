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
	/* Limited, so that a long prefix leaves room for the message. */
	char prefix[sizeof(error->message) / 3];
	va_list arguments;

	if (!error)
		return;

	va_start(arguments, format);
	const int length = vsnprintf(prefix, sizeof(prefix), format, arguments);
	va_end(arguments);
	error_format(error, "%s%s: %s", prefix, length >= (int)sizeof(prefix) ? "..." : "",
	             error->message);
}
