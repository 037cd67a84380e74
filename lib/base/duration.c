#include "lib/base/duration.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <ctype.h>

#define DAY_NS (NS_PER_S * 86400)
#define DURATION_MAX_NS (DAY_NS * 365)

static const struct unit {
	uint64_t ns;
	const char *names[5];
} units[] = {
	{ NS_PER_MS, { "ms", "msec" } },
	{ NS_PER_S, { "", "s", "sec", "second", "seconds" } },
	{ NS_PER_S * 60, { "m", "min", "minute", "minutes" } },
	{ NS_PER_S * 3600, { "h", "hr", "hour", "hours" } },
	{ DAY_NS, { "d", "day", "days" } },
};

static uint64_t unit_ns(const char *name, size_t length)
{
	for (const struct unit *unit = units; unit < units + ARRAY_SIZE(units); unit++)
		for (size_t i = 0; i < ARRAY_SIZE(unit->names) && unit->names[i]; i++)
			if (strlen(unit->names[i]) == length &&
			    strncasecmp(unit->names[i], name, length) == 0)
				return unit->ns;
	return 0;
}

int duration_parse(const char *text, uint64_t *ret_ns, struct pmud_error *error)
{
	const char *p = text + strspn(text, TEXT_SPACE);
	double total = 0;

	for (bool first = true;; first = false) {
		double number = 0;
		size_t length = 0;

		if ((!isdigit((uint8_t)*p) && *p != '.') || text_to_double(p, &p, &number) < 0)
			break;
		p += strspn(p, TEXT_SPACE);
		while (isalpha((uint8_t)p[length]))
			length++;

		/* Only a lone number may lack its unit: "1 000" is not one second. */
		if (unit_ns(p, length) == 0 || (length == 0 && (!first || *p != '\0')))
			break;
		total += number * (double)unit_ns(p, length);
		p += length + strspn(p + length, TEXT_SPACE);

		if (total > (double)DURATION_MAX_NS)
			return error_set(error, -ERANGE, "'%.40s' is longer than a year", text);
		if (*p == '\0') {
			*ret_ns = (uint64_t)(total + 0.5);
			return 0;
		}
	}

	return error_set(error, -EINVAL,
	                 "'%.40s' is not a span of time, such as 500ms, 30s or 5min", text);
}
