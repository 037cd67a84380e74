#include "cli/common/number.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct number_text number_exact(uint64_t number)
{
	struct number_text out = {};
	char digits[24];
	const int length = snprintf(digits, sizeof(digits), "%" PRIu64, number);

	for (int i = 0, end = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			out.text[end++] = ',';
		out.text[end++] = digits[i];
	}
	return out;
}

struct number_text number_of(uint64_t number, const char *noun)
{
	struct number_text out;

	snprintf(out.text, sizeof(out.text), "%.26s %.32s%s", number_exact(number).text, noun,
	         number == 1 ? "" : "s");
	return out;
}

/* Divides by 1000 for each suffix, until three digits are left or the suffixes run out. */
static struct number_text with_suffix(double number, const char *const *suffixes, size_t n_suffixes)
{
	struct number_text out;
	size_t step = 0;

	for (; step + 1 < n_suffixes && fabs(number) >= 999.5; step++)
		number /= 1000;

	const double size = fabs(number);

	if (size >= 1e12 || (step == 0 && size > 0 && size < 1))
		snprintf(out.text, sizeof(out.text), "%.3g%s", number, suffixes[step]);
	else if (size >= 99.95 || (step == 0 && size == (double)(int)size))
		snprintf(out.text, sizeof(out.text), "%.0f%s", number, suffixes[step]);
	else
		snprintf(out.text, sizeof(out.text), "%.*f%s", size >= 9.995 ? 1 : 2, number,
		         suffixes[step]);
	return out;
}

struct number_text number_short(double number)
{
	static const char *const suffixes[] = { "", "k", "M", "G", "T", "P" };

	return with_suffix(number, suffixes, ARRAY_SIZE(suffixes));
}

struct number_text number_duration(double ns)
{
	static const char *const suffixes[] = { " ns", " us", " ms", " s" };

	return with_suffix(ns, suffixes, ARRAY_SIZE(suffixes));
}

struct number_text number_span(double ns)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "d", 86400e9 }, { "h", 3600e9 }, { "min", 60e9 }, { "s", 1e9 } };
	struct number_text out;

	for (size_t i = 0; i + 1 < ARRAY_SIZE(units); i++) {
		const uint64_t lesser = (uint64_t)(ns / units[i + 1].ns + 0.5);
		const uint64_t ratio = (uint64_t)(units[i].ns / units[i + 1].ns);

		if (lesser < ratio)
			continue;
		if (lesser % ratio == 0)
			snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s", lesser / ratio,
			         units[i].name);
		else
			snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s %" PRIu64 "%s",
			         lesser / ratio, units[i].name, lesser % ratio, units[i + 1].name);
		return out;
	}
	if (ns < 995e6)
		snprintf(out.text, sizeof(out.text), "%.3gms", ns / 1e6);
	else
		snprintf(out.text, sizeof(out.text), "%.2gs", ns / 1e9);
	return out;
}

struct number_text number_time_of_day(int64_t realtime_ns)
{
	const time_t seconds = (time_t)(realtime_ns / (int64_t)NS_PER_S);
	struct number_text result = {};
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(result.text, sizeof(result.text), "%T", &local);
	return result;
}
