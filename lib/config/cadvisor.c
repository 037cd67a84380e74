#include "lib/config/cadvisor.h"

#include "lib/base/array.h"
#include "lib/base/suggestion.h"
#include "lib/codec/perfevtsel.h"
#include "lib/event/generic.h"
#include "lib/event/modifiers.h"

#include <inttypes.h>

enum {
	CONFIGS_MAX = 3,
	PLACE_SIZE = 96
};

struct custom_event {
	char *name;
	uint64_t type;
	uint64_t configs[CONFIGS_MAX];
	bool used;
};

struct converter {
	const struct pmud_encoder *encoder;
	struct diagnostics *diagnostics;
	struct buffer *out;
	bool uncore;
	struct custom_event *customs;
	size_t n_customs;
	/* The JSON path of the value being converted, such as core.events[2], for messages. */
	char place[PLACE_SIZE];
};

#define FAIL(converter, format, ...)                                                     \
	diagnostics_fail((converter)->diagnostics, 0, "%s: " format, (converter)->place, \
	                 ##__VA_ARGS__)

static void converter_deinit(struct converter *converter)
{
	for (size_t i = 0; i < converter->n_customs; i++)
		free(converter->customs[i].name);
	free(converter->customs);
}

/* Adds a warning, and also writes it into the profile as a comment. */
__attribute__((format(printf, 2, 3))) static void warn_in_profile(struct converter *converter,
                                                                  const char *format, ...)
{
	char text[SYNTAX_EVENT_LENGTH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	diagnostics_warn(converter->diagnostics, 0, "%s: %s", converter->place, text);
	buffer_printf(converter->out, "# %s\n", text);
}

/*
 * Stores the value of keys[i] in ret[i]. Like the Go JSON decoder that cAdvisor uses, this ignores
 * case, takes the last of duplicate keys, and skips unknown keys.
 */
static void read_members(struct converter *converter, json_t *object, const char *const *keys,
                         json_t **ret)
{
	const char *key = NULL;
	json_t *value = NULL;

	json_object_foreach(object, key, value) {
		struct suggestion suggestion = { .typed = key };
		size_t index = 0;

		for (; keys[index] && !text_equal_fold(keys[index], key); index++)
			suggestion_offer(&suggestion, keys[index]);
		if (keys[index])
			ret[index] = json_is_null(value) ? NULL : value;
		else
			diagnostics_warn(
				converter->diagnostics, 0,
				"%s: cAdvisor ignores the key '%.80s', and so it is left out%s",
				converter->place, key, suggestion.hint);
	}
}

/* Returns a trimmed copy of the name, or NULL if a profile cannot contain such a name. */
static char *read_name(struct converter *converter, const json_t *json)
{
	_cleanup_free_ char *copy = strdup(json_is_string(json) ? json_string_value(json) : "");
	const char *name = copy ? text_trim(copy) : "";

	for (const char *p = name; *p != '\0'; p++) {
		if ((uint8_t)*p < ' ' || *p == '\x7f') {
			FAIL(converter, "the name holds a control character");
			return NULL;
		}
	}
	if (*name == '\0')
		FAIL(converter, "expected an event's name, as a string");
	else if (strchr(name, '"') && strchr(name, '\''))
		FAIL(converter, "a name cannot hold both kinds of quote");
	else if (strlen(name) > SYNTAX_EVENT_LENGTH_MAX / 4)
		FAIL(converter, "the name is longer than %d bytes", SYNTAX_EVENT_LENGTH_MAX / 4);
	else
		return strdup(name);
	return NULL;
}

/* Reads a JSON integer, or a string as Go's ParseUint() does, where a leading 0 means octal. */
static bool read_number(const json_t *json, uint64_t *ret)
{
	char digits[80] = {};
	size_t length = 0;
	char *end = NULL;

	*ret = (uint64_t)json_integer_value(json);
	if (!json_is_string(json))
		return json_is_integer(json) && json_integer_value(json) >= 0;
	if (json_string_length(json) >= sizeof(digits))
		return false;

	for (const char *p = json_string_value(json); *p != '\0'; p++)
		if (*p != '_' && !(length == 1 && digits[0] == '0' && (*p == 'o' || *p == 'O')))
			digits[length++] = *p;

	const char *number = text_trim(digits);

	if (number[0] != '0' || number[1] < '0' || number[1] > '9')
		return text_to_u64(number, 0, ret) == 0;
	errno = 0;
	*ret = strtoull(number, &end, 8);
	return errno == 0 && *end == '\0';
}

static void read_custom(struct converter *converter, json_t *json, struct custom_event *custom)
{
	static const char *const keys[] = { "name", "type", "config", NULL };
	json_t *members[3] = {};

	if (!json_is_object(json)) {
		FAIL(converter, "expected an object with a name and a config");
		return;
	}
	read_members(converter, json, keys, members);
	custom->name = read_name(converter, members[0]);
	if (members[1] && (!read_number(members[1], &custom->type) || custom->type > UINT32_MAX))
		FAIL(converter, "type is not the number of a PMU");

	const size_t count = json_array_size(members[2]);

	if (count == 0 || count > CONFIGS_MAX) {
		FAIL(converter,
		     "config must be an array of one to three numbers, as in [\"0x5300c0\"]");
		return;
	}
	for (size_t i = 0; i < count; i++)
		if (!read_number(json_array_get(members[2], i), &custom->configs[i]))
			FAIL(converter,
			     "config[%zu] is not a number of up to 64 bits, as in \"0x5300c0\"", i);
}

static struct custom_event *find_custom(const struct converter *converter, const char *name)
{
	for (size_t i = converter->n_customs; i-- > 0;)
		if (converter->customs[i].name && text_equal(converter->customs[i].name, name))
			return &converter->customs[i];
	return NULL;
}

static void write_name_term(struct buffer *line, const char *name)
{
	const char *quote = strpbrk(name, "\" ,/={}\\") ? "'" : "";

	if (strchr(name, '\''))
		quote = "\"";
	buffer_printf(line, "name=%s%s%s/", quote, name, quote);
}

static void write_core_head(struct converter *converter, const struct custom_event *custom,
                            struct buffer *line)
{
	const uint64_t user = perfevtsel_mask(PMUD_SEL_USR);
	const uint64_t kernel = perfevtsel_mask(PMUD_SEL_OS);
	const uint64_t config = custom->configs[0];
	const uint64_t modes = config & (user | kernel);
	_cleanup_free_ char *generic = generic_name_of((uint32_t)custom->type, config);

	if (generic)
		buffer_printf(line, "%s/", generic);
	else if (custom->type != PERF_TYPE_RAW)
		buffer_printf(line, "%" PRIu64 ":%#" PRIx64 "/", custom->type, config);
	else if (modes != 0)
		buffer_printf(line, "perfevtsel/%#" PRIx64 ",", config);
	else
		buffer_printf(line, "r%" PRIx64 "/", config);

	if (custom->type == PERF_TYPE_RAW && (modes == user || modes == kernel))
		warn_in_profile(
			converter,
			"%s will differ: its register asks for %s mode alone, which pmud honours, "
			"while cAdvisor counted both; for cAdvisor's number write %#" PRIx64,
			custom->name, modes == user ? "user" : "kernel", config | user | kernel);
	else if (!generic && custom->type == PERF_TYPE_HARDWARE)
		warn_in_profile(converter,
		                "%s counts nothing, in cAdvisor too: without a type it is a "
		                "generic hardware "
		                "event, and there is no %#" PRIx64
		                "; for a raw code give it \"type\": 4",
		                custom->name, config);
	else if (custom->type >= PERF_TYPE_MAX || custom->type == PERF_TYPE_TRACEPOINT)
		warn_in_profile(
			converter,
			"%s is given by a number that can change with each boot; name its PMU or "
			"tracepoint instead",
			custom->name);
}

/*
 * cAdvisor takes the PMU from the event's type or, if there is no type, from the part of its name
 * before the slash.
 */
static void write_uncore_head(struct converter *converter, const struct custom_event *custom,
                              struct buffer *line)
{
	const int length = (int)strspn(custom->name, "abcdefghijklmnopqrstuvwxyz0123456789_");
	const bool prefixed = length > 0 && custom->name[length] == '/';
	struct pmud_event typed = {};

	encoder_set_type(converter->encoder, &typed, (uint32_t)custom->type);
	if (typed.host_wide) {
		buffer_printf(line, "%s/config=%#" PRIx64 ",", typed.pmu, custom->configs[0]);
		warn_in_profile(converter, "%s has type %" PRIu64 ", which on this host is %s",
		                custom->name, custom->type, typed.pmu);
	} else if (prefixed) {
		buffer_printf(line, "%.*s/config=%#" PRIx64 ",", length, custom->name,
		              custom->configs[0]);
		if (custom->type != 0)
			warn_in_profile(converter,
			                "%s may differ: no uncore PMU here has its type %" PRIu64
			                ", so it counts on every %.*s",
			                custom->name, custom->type, length, custom->name);
	} else if (custom->type != 0) {
		buffer_printf(line, "%" PRIu64 ":%#" PRIx64 "/", custom->type, custom->configs[0]);
		warn_in_profile(converter,
		                "%s has type %" PRIu64
		                ", which no uncore PMU here has, and which can change "
		                "with each boot; name its PMU instead",
		                custom->name, custom->type);
	} else {
		FAIL(converter, "%s has neither a type nor a PMU before a slash", custom->name);
	}
}

static void write_custom(struct converter *converter, struct custom_event *custom,
                         struct buffer *line)
{
	custom->used = true;
	if (converter->uncore)
		write_uncore_head(converter, custom, line);
	else
		write_core_head(converter, custom, line);
	for (size_t i = 1; i < CONFIGS_MAX; i++)
		if (custom->configs[i] != 0)
			buffer_printf(line, "config%zu=%#" PRIx64 ",", i, custom->configs[i]);
	write_name_term(line, custom->name);
}

/*
 * Whether a libpfm4 name restricts its privilege levels. cAdvisor undoes that by overwriting the
 * attr's flags.
 */
static bool narrows_modes(const char *name)
{
	static const char *const attributes[] = { "u=", "k=", "h=", "mg", "mh" };
	struct modifiers modifiers = {};
	char word[16];

	for (const char *colon = name; (colon = strchr(colon, ':'));) {
		snprintf(word, sizeof(word), "%.*s", (int)strcspn(colon + 1, ":"), colon + 1);
		colon++;
		if (word[strspn(word, "ukhpP")] == '\0')
			modifiers_add(&modifiers, word, NULL);
		for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
			if (text_after_fold(word, attributes[i]))
				return true;
	}
	return modifiers.user != modifiers.kernel || (modifiers.hypervisor && !modifiers.user);
}

static void write_event(struct converter *converter, const json_t *json, struct buffer *line)
{
	_cleanup_free_ char *name = read_name(converter, json);
	struct custom_event *custom = name ? find_custom(converter, name) : NULL;
	const char *slash = name ? strchr(name, '/') : NULL;

	if (!name)
		return;
	if (custom) {
		write_custom(converter, custom, line);
	} else if (strpbrk(name, "\"' ,{}\\#;") ||
	           (slash && (!converter->uncore || strchr(slash + 1, '/')))) {
		FAIL(converter,
		     "'%.80s' is neither one of custom_events nor a name that libpfm4 could have",
		     name);
	} else if (slash) {
		buffer_printf(line, "%s,", name);
		write_name_term(line, find_custom(converter, slash + 1) ? name : slash + 1);
	} else {
		buffer_puts(line, name);
		if (narrows_modes(name))
			warn_in_profile(converter,
			                "%s will differ: pmud honours its modifier, while cAdvisor "
			                "drops that "
			                "and counts user and kernel mode",
			                name);
	}
}

static void write_group(struct converter *converter, const json_t *group)
{
	_cleanup_(buffer_deinit) struct buffer line = {};
	const size_t length = strlen(converter->place);
	const size_t count = json_array_size(group);

	if (!json_is_array(group))
		write_event(converter, group, &line);
	for (size_t i = 0; i < count; i++) {
		snprintf(converter->place + length, PLACE_SIZE - length, "[%zu]", i);
		buffer_puts(&line, i == 0 ? "{" : ",");
		write_event(converter, json_array_get(group, i), &line);
		buffer_puts(&line, i + 1 == count ? "}" : "");
	}
	converter->out->failed |= line.failed;
	if (line.length > 0)
		buffer_printf(converter->out, "Events=%s\n", buffer_text(&line));
}

static void convert_section(const struct converter *base, const char *key, json_t *events,
                            json_t *customs)
{
	_cleanup_(converter_deinit) struct converter converter = *base;
	const size_t n_customs = json_array_size(customs);

	snprintf(converter.place, PLACE_SIZE, "%s", key);
	if ((events && !json_is_array(events)) || (customs && !json_is_array(customs)))
		FAIL(&converter, "events and custom_events must be arrays");
	else if (MAX(json_array_size(events), n_customs) > SYNTAX_EVENTS_MAX)
		FAIL(&converter, "more than %d events", SYNTAX_EVENTS_MAX);
	if (diagnostics_fatal(converter.diagnostics))
		return;

	for (size_t i = 0; i < n_customs; i++) {
		struct custom_event *custom = ARRAY_APPEND(converter.customs, converter.n_customs);

		snprintf(converter.place, PLACE_SIZE, "%s.custom_events[%zu]", key, i);
		converter.out->failed |= !custom;
		if (custom)
			read_custom(&converter, json_array_get(customs, i), custom);
	}

	if (json_array_size(events) > 0)
		buffer_puts(converter.out,
		            converter.uncore
		                    ? "\n[Uncore]\n"
		                    : "\n[Match]\n# Every cgroup, as in cAdvisor. Each total "
		                      "includes the descendants.\nCGroup=/**\n\n[Count]\n");
	for (size_t i = 0; i < json_array_size(events); i++) {
		snprintf(converter.place, PLACE_SIZE, "%s.events[%zu]", key, i);
		write_group(&converter, json_array_get(events, i));
	}

	for (size_t i = 0; i < converter.n_customs; i++) {
		snprintf(converter.place, PLACE_SIZE, "%s.custom_events[%zu]", key, i);
		if (converter.customs[i].name && !converter.customs[i].used)
			warn_in_profile(&converter,
			                "%s is left out: events does not name it, so cAdvisor did "
			                "not count "
			                "it",
			                converter.customs[i].name);
	}
}

void cadvisor_convert(const char *text, const struct pmud_encoder *encoder, struct buffer *out,
                      struct diagnostics *diagnostics)
{
	/*
	 * Versions of cAdvisor without uncore events have the core section's keys at the top level.
	 */
	static const char *const keys[] = { "core", "uncore", "events", "custom_events", NULL };
	struct converter base = {
		.encoder = encoder, .diagnostics = diagnostics, .out = out, .place = "the top level"
	};
	json_t *members[4] = {};
	json_error_t json_error;
	json_auto_t *root = json_loads(text, 0, &json_error);

	if (!root) {
		diagnostics_fail(diagnostics, (uint32_t)MAX(json_error.line, 0),
		                 "this is not JSON: %s", json_error.text);
		return;
	}
	buffer_puts(out, "# Converted from cAdvisor's perf configuration. See pmud.profile(5).\n");
	read_members(&base, root, keys, members);
	if (!members[0])
		convert_section(&base, "core", members[2], members[3]);

	for (size_t i = 0; i < 2; i++) {
		json_t *lists[2] = {};

		base.uncore = i == 1;
		snprintf(base.place, PLACE_SIZE, "%s", keys[i]);
		if (members[i] && !json_is_object(members[i]))
			FAIL(&base, "expected an object with events and custom_events");
		read_members(&base, members[i], keys + 2, lists);
		convert_section(&base, keys[i], lists[0], lists[1]);
	}

	if (out->failed)
		diagnostics_fail(diagnostics, 0, "out of memory");
	else if (!diagnostics_fatal(diagnostics) && !strstr(buffer_text(out), "\nEvents="))
		diagnostics_fail(
			diagnostics, 0,
			"there are no events: expected {\"core\": {\"events\": [...]}}, as "
			"cAdvisor's --perf_events_config takes it");
}
