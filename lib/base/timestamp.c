#include "lib/base/timestamp.h"

#include "lib/base/array.h"
#include "lib/base/duration.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A script that rounds the present up to a whole second does not mean the future. */
#define FUTURE_SLACK_NS NS_PER_S
/* A bound that has been through another clock and back may fall just short of its second. */
#define ROUNDING_NS NS_PER_MS

enum {
	TEXT_LENGTH_MAX = 80,
	DAY_S = 86400,
	DATE_LENGTH = sizeof("YYYY-MM-DD") - 1
};

/* A date and a time of day as they were written. */
struct calendar_time {
	struct tm fields;
	uint64_t fraction_ns;
	bool has_date;
	bool has_time_of_day;
	bool has_offset;
	/* In seconds east of UTC. */
	long offset;
};

/* Each take_*() moves the cursor past what it finds. After false, the cursor may be anywhere. */

static bool take_text(const char **cursor, const char *text)
{
	const char *rest = text_after_fold(*cursor, text);

	if (rest)
		*cursor = rest;
	return rest != NULL;
}

static bool take_number(const char **cursor, int digits_min, int digits_max, int *ret)
{
	int digits = 0;

	for (*ret = 0; digits < digits_max && isdigit((uint8_t)(*cursor)[0]); digits++)
		*ret = *ret * 10 + *(*cursor)++ - '0';
	return digits >= digits_min;
}

/* ".25" is a quarter of a second. No fraction at all is 0. */
static uint64_t take_fraction(const char **cursor)
{
	uint64_t ns = 0;

	if ((*cursor)[0] != '.' || !isdigit((uint8_t)(*cursor)[1]))
		return 0;
	++*cursor;
	for (uint64_t place = NS_PER_S / 10; isdigit((uint8_t)(*cursor)[0]); place /= 10)
		ns += place * (uint64_t)(*(*cursor)++ - '0');
	return ns;
}

static bool take_date(const char **cursor, struct tm *fields)
{
	if (!take_number(cursor, 4, 4, &fields->tm_year) || !take_text(cursor, "-") ||
	    !take_number(cursor, 1, 2, &fields->tm_mon) || !take_text(cursor, "-") ||
	    !take_number(cursor, 1, 2, &fields->tm_mday))
		return false;
	fields->tm_year -= 1900;
	fields->tm_mon -= 1;
	return true;
}

static bool take_time_of_day(const char **cursor, struct calendar_time *time)
{
	if (!take_number(cursor, 1, 2, &time->fields.tm_hour) || !take_text(cursor, ":") ||
	    !take_number(cursor, 2, 2, &time->fields.tm_min))
		return false;
	time->has_time_of_day = true;
	if (!take_text(cursor, ":"))
		return true;
	if (!take_number(cursor, 2, 2, &time->fields.tm_sec))
		return false;
	time->fraction_ns = take_fraction(cursor);
	return true;
}

/* "UTC", "Z", "+02", "+0200" or "+02:00". */
static bool take_offset(const char **cursor, struct calendar_time *time)
{
	const bool is_west = **cursor == '-';
	int hours = 0;
	int minutes = 0;

	time->has_offset = true;
	if (take_text(cursor, "UTC") || take_text(cursor, "Z"))
		return true;
	if (!take_text(cursor, is_west ? "-" : "+") || !take_number(cursor, 2, 2, &hours))
		return false;
	if ((take_text(cursor, ":") || **cursor != '\0') && !take_number(cursor, 2, 2, &minutes))
		return false;
	time->offset = (hours * 3600L + minutes * 60L) * (is_west ? -1 : 1);
	return hours < 24 && minutes < 60;
}

/* Sets the date to so many days before the local date of now_ns. */
static void set_date(struct tm *fields, uint64_t now_ns, int days_ago)
{
	const time_t now = (time_t)(now_ns / NS_PER_S);
	struct tm today = {};

	localtime_r(&now, &today);
	*fields = (struct tm){ .tm_year = today.tm_year,
		               .tm_mon = today.tm_mon,
		               .tm_mday = today.tm_mday - days_ago };
	timegm(fields);
}

static bool parse_calendar(const char *text, uint64_t now_ns, struct calendar_time *ret)
{
	const char *cursor = text;
	const bool is_yesterday = take_text(&cursor, "yesterday");

	*ret = (struct calendar_time){ .has_date = is_yesterday || take_text(&cursor, "today") };
	set_date(&ret->fields, now_ns, is_yesterday);
	if (!ret->has_date && strspn(cursor, "0123456789") == 4) {
		ret->has_date = true;
		if (!take_date(&cursor, &ret->fields))
			return false;
		if (cursor[0] == 'T' && isdigit((uint8_t)cursor[1]))
			cursor++;
	}
	cursor += strspn(cursor, " ");
	if ((!ret->has_date || isdigit((uint8_t)*cursor)) && !take_time_of_day(&cursor, ret))
		return false;
	cursor += strspn(cursor, " ");
	return *cursor == '\0' || (take_offset(&cursor, ret) && *cursor == '\0');
}

static long offset_at(time_t moment)
{
	struct tm local = {};

	localtime_r(&moment, &local);
	return local.tm_gmtoff;
}

/*
 * Finds the moments at which local clocks showed a time, which is given as if it were UTC. There
 * are none if the clocks were put forward over it, and two if they were put back. mktime() would
 * choose without a word. ret has the earlier first, and without any the moment after the skip.
 */
static size_t find_moments(time_t shown, time_t ret[2])
{
	const long offsets[] = { offset_at(shown - DAY_S), offset_at(shown + DAY_S) };
	size_t count = 0;

	ret[0] = shown - offsets[0];
	for (size_t i = 0; i < (offsets[0] == offsets[1] ? 1 : 2); i++)
		if (offset_at(shown - offsets[i]) == offsets[i])
			ret[count++] = shown - offsets[i];
	return count;
}

static struct timestamp_text format_offset(long offset)
{
	struct timestamp_text out;

	snprintf(out.text, sizeof(out.text), "%c%02ld:%02ld", offset < 0 ? '-' : '+',
	         labs(offset) / 3600, labs(offset) / 60 % 60);
	return out;
}

static int resolve_calendar(const struct calendar_time *time, const char *text, time_t *ret,
                            struct pmud_error *error)
{
	struct tm normal = time->fields;
	const time_t shown = timegm(&normal);
	time_t moments[2] = { shown - time->offset };

	if (normal.tm_mon != time->fields.tm_mon || normal.tm_mday != time->fields.tm_mday ||
	    normal.tm_min != time->fields.tm_min)
		return error_set(error, -EINVAL, "'%s': there is no such date or time of day",
		                 text);

	const size_t count = time->has_offset ? 1 : find_moments(shown, moments);

	/* A day begins at its first moment, also where the clocks change at midnight. */
	if (count == 0 && time->has_time_of_day)
		return error_set(error, -ERANGE,
		                 "'%s' does not exist in the local zone: the clocks were put "
		                 "forward over it",
		                 text);
	if (count == 2 && time->has_time_of_day)
		return error_set(error, -ERANGE,
		                 "'%s' is ambiguous: the clocks were put back, so it came twice; "
		                 "write '%s %s' for the first, or '%s %s' for the second",
		                 text, text, format_offset(shown - moments[0]).text, text,
		                 format_offset(shown - moments[1]).text);
	*ret = moments[0];
	return 0;
}

/* "@1710000000.25" */
static bool parse_unix_time(const char *text, time_t *ret, uint64_t *ret_fraction_ns)
{
	char *end = NULL;

	if (text[0] != '@' || !isdigit((uint8_t)text[1]))
		return false;
	*ret = (time_t)strtoll(text + 1, &end, 10);

	const char *cursor = end;

	*ret_fraction_ns = take_fraction(&cursor);
	return *cursor == '\0';
}

/* "5min", "-5min", "5min ago" or "now". The text may be changed. */
static int parse_span_ago(char *text, uint64_t now_ns, uint64_t *ret_ns, struct pmud_error *error)
{
	uint64_t span_ns = 0;

	if (text_ends_with(text, " ago"))
		text[strlen(text) - strlen(" ago")] = '\0';

	const int r = text_equal_fold(text, "now")
	                      ? 0
	                      : duration_parse(text + (*text == '-'), &span_ns, error);

	if (r == 0)
		*ret_ns = now_ns - MIN(span_ns, now_ns - 1);
	return r;
}

static int refuse_future(const char *text, bool lacks_date, uint64_t now_ns,
                         struct pmud_error *error)
{
	if (lacks_date)
		return error_set(error, -ERANGE,
		                 "'%s' is in the future: it is now %s; for the day before, write "
		                 "'yesterday %s'",
		                 text, timestamp_format(now_ns).text, text);
	return error_set(error, -ERANGE, "'%s' is in the future: it is now %s", text,
	                 timestamp_format(now_ns).text);
}

static int refuse_text(const char *text, struct pmud_error *error)
{
	return error_set(error, -EINVAL,
	                 "'%.40s' is not a time; write a span ago such as 5min, HH:MM[:SS], "
	                 "'YYYY-MM-DD HH:MM[:SS]', yesterday or @UNIX-SECONDS",
	                 text);
}

int timestamp_parse(const char *text, uint64_t now_ns, uint64_t *ret_ns, struct pmud_error *error)
{
	struct calendar_time time = { .has_date = true };
	char copy[TEXT_LENGTH_MAX + 1];
	uint64_t ignored_ns = 0;
	time_t seconds = 0;
	int r = 0;

	if (snprintf(copy, sizeof(copy), "%s", text) > TEXT_LENGTH_MAX)
		return refuse_text(text, error);

	char *trimmed = text_trim(copy);

	tzset();
	if (*trimmed == '+' && duration_parse(trimmed + 1, &ignored_ns, NULL) == 0)
		return refuse_future(trimmed, false, now_ns, error);
	if (!parse_unix_time(trimmed, &seconds, &time.fraction_ns)) {
		if (!parse_calendar(trimmed, now_ns, &time)) {
			r = parse_span_ago(trimmed, now_ns, ret_ns, error);
			return r == -EINVAL ? refuse_text(text, error) : r;
		}
		r = resolve_calendar(&time, trimmed, &seconds, error);
	}
	if (r < 0)
		return r;
	if (seconds < 0)
		return error_set(error, -ERANGE, "'%s' is before 1970", trimmed);
	if ((uint64_t)seconds > (now_ns + FUTURE_SLACK_NS) / NS_PER_S)
		return refuse_future(trimmed, !time.has_date, now_ns, error);
	*ret_ns = MAX(MIN((uint64_t)seconds * NS_PER_S + time.fraction_ns, now_ns), 1);
	return 0;
}

int timestamp_parse_range(const char *text, uint64_t now_ns, uint64_t *ret_from_ns,
                          uint64_t *ret_to_ns, struct pmud_error *error)
{
	const char *dots = strstr(text, "..");
	char start[TEXT_LENGTH_MAX + 1];

	if (!dots || dots == text || dots - text > TEXT_LENGTH_MAX)
		return error_set(error, -EINVAL,
		                 "'%.40s' is not a range; write TIME..TIME, such as 2h..1h or "
		                 "09:00..09:30, or TIME.. for one that ends now",
		                 text);
	snprintf(start, sizeof(start), "%.*s", (int)(dots - text), text);

	const char *end = dots + 2 + strspn(dots + 2, TEXT_SPACE);
	int r = timestamp_parse(start, now_ns, ret_from_ns, error);

	if (r == 0)
		r = timestamp_parse(*end != '\0' ? end : "now", now_ns, ret_to_ns, error);
	if (r < 0 || *ret_from_ns < *ret_to_ns)
		return r;
	if (*ret_from_ns == *ret_to_ns)
		return error_set(error, -ERANGE, "'%s' is empty: it ends when it starts", text);
	return error_set(error, -ERANGE, "'%s' is reversed: its start, %s, is after its end, %s",
	                 text, timestamp_format(*ret_from_ns).text,
	                 timestamp_format(*ret_to_ns).text);
}

struct timestamp_text timestamp_format(uint64_t ns)
{
	const time_t moment = (time_t)(ns / NS_PER_S);
	struct timestamp_text out = {};
	struct tm local = {};
	time_t moments[2];

	localtime_r(&moment, &local);

	const size_t length = strftime(out.text, sizeof(out.text), "%F %T", &local);

	if (find_moments(moment + local.tm_gmtoff, moments) == 2)
		snprintf(out.text + length, sizeof(out.text) - length, " %.6s",
		         format_offset(local.tm_gmtoff).text);
	return out;
}

struct timestamp_text timestamp_format_range(uint64_t from_ns, uint64_t to_ns)
{
	const struct timestamp_text from = timestamp_format(from_ns + ROUNDING_NS);
	const struct timestamp_text to = timestamp_format(to_ns + ROUNDING_NS);
	const bool is_same_day = strncmp(from.text, to.text, DATE_LENGTH) == 0;
	struct timestamp_text out;

	snprintf(out.text, sizeof(out.text), "%.32s to %.32s", from.text,
	         is_same_day ? to.text + DATE_LENGTH + 1 : to.text);
	return out;
}

struct timestamp_text timestamp_format_rfc3339(uint64_t ns)
{
	const time_t moment = (time_t)(ns / NS_PER_S);
	struct timestamp_text out = {};
	struct tm local = {};

	localtime_r(&moment, &local);

	const size_t length = strftime(out.text, sizeof(out.text), "%FT%T", &local);

	snprintf(out.text + length, sizeof(out.text) - length, ".%03" PRIu64 "%.6s",
	         ns % NS_PER_S / NS_PER_MS, format_offset(local.tm_gmtoff).text);
	return out;
}
