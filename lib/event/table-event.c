#include "lib/event/table-event.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/codec/perfevtsel.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	GENERAL_COUNTERS_MAX = 32
};

static const struct core_field {
	const char *key;
	enum pmud_perfevtsel_field field;
} core_fields[] = {
	{ "EventCode", PMUD_SEL_EVENT_SELECT },
	{ "UMask", PMUD_SEL_UNIT_MASK },
	{ "UMaskExt", PMUD_SEL_UNIT_MASK2 },
	{ "CounterMask", PMUD_SEL_CNT_MASK },
	{ "Invert", PMUD_SEL_INV },
	{ "EdgeDetect", PMUD_SEL_EDGE },
	{ "AnyThread", PMUD_SEL_ANY_THREAD },
	{ "Equal", PMUD_SEL_EQ },
};

/*
 * A fixed counter has no event code. The tables number the counters in three different ways, and
 * Linux takes the code of the general event that counts the same, so these events are matched by
 * name. Any other fixed event keeps the tables' own code 0, with the counter's number plus 1 as its
 * unit mask.
 */
static const struct fixed_event {
	const char *name;
	uint16_t config;
} fixed_events[] = {
	{ "INST_RETIRED.ANY", 0x00c0 },
	{ "CPU_CLK_UNHALTED.CORE", 0x003c },
	{ "CPU_CLK_UNHALTED.THREAD", 0x003c },
	{ "CPU_CLK_UNHALTED.THREAD_ANY", 0x003c },
	{ "CPU_CLK_UNHALTED.REF", 0x0300 },
	{ "CPU_CLK_UNHALTED.REF_TSC", 0x0300 },
	{ "TOPDOWN_BAD_SPECULATION.ALL", 0x0073 },
	{ "TOPDOWN_FE_BOUND.ALL", 0x019c },
	{ "TOPDOWN_RETIRING.ALL", 0x02c2 },
};

static const struct term_row {
	const char *key;
	const char *term;
} uncore_terms[] = {
	{ "PortMask", "ch_mask" }, { "FCMask", "fc_mask" },  { "CounterMask", "cmask" },
	{ "Invert", "inv" },       { "EdgeDetect", "edge" },
};

/* The fields of Linux's tables for AMD. */
static const struct term_row amd_terms[] = {
	{ "UMask", "umask" },           { "RdWrMask", "rdwrmask" },
	{ "EnAllCores", "enallcores" }, { "EnAllSlices", "enallslices" },
	{ "SliceId", "sliceid" },       { "ThreadMask", "threadmask" },
};

/*
 * The tables give a free-running counter no code. Linux has a separate PMU for each unit's
 * free-running counters, where the event is 0xff and the unit mask is the counter's type, plus N if
 * the name has .PARTN.
 */
static const struct free_running_row {
	const char *word;
	uint8_t umask;
} free_running_rows[] = {
	{ "_CLOCKTICKS_", 0x10 },  { "_TOTAL_REQCOUNT_", 0x10 }, { "_BANDWIDTH_IN.", 0x20 },
	{ "_RDCAS_COUNT_", 0x20 }, { "_BANDWIDTH_OUT.", 0x30 },  { "_WRCAS_COUNT_", 0x30 },
};

/* Reads the fields of one JSON object, and keeps the first error. */
struct field_reader {
	const json_t *json;
	int failure;
	struct pmud_error *error;
};

static const char *get_text(const json_t *json, const char *key)
{
	const char *text = json_string_value(json_object_get(json, key));

	return text && !text_equal_fold(text, "null") && !text_equal_fold(text, "na") ? text : "";
}

/*
 * For a pair such as "0xB7, 0xBB", returns the first number. Linux itself switches to the second
 * when the first one's MSR is in use.
 */
static uint64_t get_number(struct field_reader *fields, const char *key)
{
	const json_t *json = json_object_get(fields->json, key);
	const char *text = get_text(fields->json, key);
	uint64_t number = (uint64_t)json_integer_value(json);
	char first[32];

	snprintf(first, sizeof(first), "%.*s", (int)strcspn(text, ","), text);
	if (*text != '\0' && text_to_u64(text_trim(first), 0, &number) < 0 && fields->failure == 0)
		fields->failure =
			error_set(fields->error, -EBADMSG, "%s '%.40s' is not a number", key, text);
	return number;
}

/*
 * Parses the Counter field. Returns whether it names a fixed counter; those are named in words, or
 * numbered from 32.
 */
static bool read_counters(struct table_event *event, const char *text)
{
	if (strcasestr(text, "fixed"))
		return true;
	for (char *end = NULL; isdigit((uint8_t)*text); text = end + strspn(end, ", ")) {
		const unsigned long number = strtoul(text, &end, 10);

		if (number >= GENERAL_COUNTERS_MAX)
			return true;
		event->counters |= 1U << number;
	}
	return false;
}

static void write_core(struct field_reader *fields, const char *name, bool fixed,
                       struct buffer *terms)
{
	const uint64_t code =
		perfevtsel_mask(PMUD_SEL_EVENT_SELECT) | perfevtsel_mask(PMUD_SEL_UNIT_MASK);
	uint64_t config = 0;

	for (size_t i = 0; i < ARRAY_SIZE(core_fields); i++) {
		const uint64_t value = get_number(fields, core_fields[i].key);

		if (pmud_perfevtsel_set(&config, core_fields[i].field, value) < 0 &&
		    fields->failure == 0)
			fields->failure = error_set(fields->error, -EBADMSG,
			                            "%s %#" PRIx64 " does not fit its field",
			                            core_fields[i].key, value);
	}
	for (size_t i = 0; fixed && i < ARRAY_SIZE(fixed_events); i++)
		if (text_equal(fixed_events[i].name, name))
			config = (config & ~code) | fixed_events[i].config;
	buffer_printf(terms, "config=%#" PRIx64, config);

	/* Offcore response, load latency, front end: Linux takes each such MSR in config1. */
	if (get_number(fields, "MSRIndex") != 0)
		buffer_printf(terms, ",config1=%#" PRIx64, get_number(fields, "MSRValue"));
}

static void write_terms(struct field_reader *fields, const struct term_row *rows, size_t count,
                        struct buffer *terms)
{
	for (size_t i = 0; i < count; i++)
		if (get_number(fields, rows[i].key) != 0)
			buffer_printf(terms, ",%s=%#" PRIx64, rows[i].term,
			              get_number(fields, rows[i].key));
}

static void write_amd(struct field_reader *fields, struct buffer *terms)
{
	buffer_printf(terms, "event=%#" PRIx64, get_number(fields, "EventCode"));
	write_terms(fields, amd_terms, ARRAY_SIZE(amd_terms), terms);
}

static void write_uncore(struct field_reader *fields, bool fixed, struct buffer *terms)
{
	const uint64_t code = get_number(fields, "EventCode") | get_number(fields, "ExtSel") << 8;
	/* Where there are port and channel masks, UMaskExt only repeats them. */
	const bool masked =
		get_number(fields, "PortMask") != 0 || get_number(fields, "FCMask") != 0;
	const uint64_t umask =
		get_number(fields, "UMask") | (masked ? 0 : get_number(fields, "UMaskExt") << 8);

	buffer_printf(terms, "event=%#" PRIx64, fixed ? 0xff : code);
	if (umask != 0 && !fixed)
		buffer_printf(terms, ",umask=%#" PRIx64, umask);
	write_terms(fields, uncore_terms, ARRAY_SIZE(uncore_terms), terms);
	if (text_equal(get_text(fields->json, "Filter"), "Filter1"))
		buffer_printf(terms, ",config1=%#" PRIx64,
		              get_number(fields, "FILTER_VALUE") << 32);
}

/* Writes nothing for a counter that Linux is not known to have. */
static void write_free_running(const char *name, struct buffer *terms)
{
	const char *part = strstr(name, ".PART");

	for (size_t i = 0; i < ARRAY_SIZE(free_running_rows); i++)
		if (strstr(name, free_running_rows[i].word) && terms->length == 0)
			buffer_printf(
				terms, "event=0xff,umask=%#lx",
				free_running_rows[i].umask +
					(part ? strtoul(part + strlen(".PART"), NULL, 10) : 0));
}

/* UNC_MC1_* counts on the second memory controller only. */
static char *free_running_unit(const char *unit, const char *name)
{
	const char *number = text_after(name, "UNC_MC");

	return number && isdigit((uint8_t)*number)
	               ? text_format("%s_free_running_%c", unit, *number)
	               : text_format("%s_free_running", unit);
}

int table_event_init(struct table_event *event, const json_t *json, bool amd,
                     struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer terms = {};
	struct field_reader fields = { .json = json, .error = error };
	const char *name = get_text(json, "EventName");
	const char *unit = get_text(json, "Unit");
	const char *type = get_text(json, "CounterType");
	const bool free_running = *unit != '\0' && text_equal_fold(type, "FREERUN");
	const bool fixed =
		read_counters(event, get_text(json, "Counter")) || text_equal_fold(type, "FIXED");

	if (*name == '\0')
		return error_set(error, -EBADMSG, "it has no EventName");
	if (amd)
		write_amd(&fields, &terms);
	else if (*unit == '\0')
		write_core(&fields, name, fixed, &terms);
	else if (free_running)
		write_free_running(name, &terms);
	else
		write_uncore(&fields, fixed, &terms);

	event->deprecated = get_number(&fields, "Deprecated") != 0;
	event->name = strdup(name);
	event->description = strdup(get_text(json, "BriefDescription"));
	if (*unit != '\0')
		event->unit = free_running ? free_running_unit(unit, name) : strdup(unit);
	event->terms = buffer_take(&terms);
	if (!event->name || !event->description || !event->terms || (*unit != '\0' && !event->unit))
		return error_oom(error);
	if (*event->terms == '\0')
		free(TAKE(event->terms));
	return fields.failure;
}

void table_event_deinit(struct table_event *event)
{
	free(event->name);
	free(event->description);
	free(event->terms);
	free(event->unit);
}

const char *table_event_match(const struct table_event *event, const char *text)
{
	/* Intel's OFFCORE_RESPONSE:request=A:response=B is perf's OFFCORE_RESPONSE.A.B. */
	for (const char *name = event->name; *name != '\0'; name++, text++) {
		if (*name == ':' && *text == '.' && strchr(name, '='))
			name = strchr(name, '=');
		else if (tolower((uint8_t)*name) != tolower((uint8_t)*text))
			return NULL;
	}
	return *text == '\0' || *text == ':' ? text : NULL;
}
