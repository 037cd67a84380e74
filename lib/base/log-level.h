/* Parses log levels as systemd writes them. */
#pragma once

#include "lib/base/text.h"

#include <errno.h>
#include <syslog.h>

#define LOG_LEVEL_EXPECTED "a log level, such as info, debug or a number from 0 to 7"

/* Takes a name or a number, and returns the level or -EINVAL. */
static inline int log_level_parse(const char *text)
{
	static const char *const names[] = { "emerg",   "alert",  "crit", "err",
		                             "warning", "notice", "info", "debug" };

	for (int level = LOG_EMERG; level <= LOG_DEBUG; level++)
		if (text_equal(text, names[level]) || (text[0] == '0' + level && text[1] == '\0'))
			return level;
	return -EINVAL;
}
