#include "lib/config/sampling-section.h"

#include "lib/perf/sampling-ops.h"

#define FREQUENCY_MAX 1000000
#define PERIOD_MAX (UINT64_C(1) << 40)

/*
 * Each section has these keys in sampling_keys, in this order. KEY_OWN is the key that only that
 * section has, such as MinLatency=.
 */
enum sampling_key {
	KEY_HEADER,
	KEY_EVENT,
	KEY_FREQUENCY,
	KEY_PERIOD,
	KEY_CPUS,
	KEY_OWN,
	KEYS_PER_SECTION
};

#define ROW(kind, name, section)                                                    \
	{ #section, INI_HEADER }, { #section, "Event" }, { #section, "Frequency" }, \
		{ #section, "Period" }, { #section, "CPUs" },                       \
		{ #section, name##_sampling_ops.key },

const struct ini_key sampling_keys[] = { FOR_EACH_SAMPLE_KIND(ROW){} };

static int parse_cpus(struct sampling_request *request, const char *value, struct pmud_error *error)
{
	request->housekeeping_only = text_equal_fold(value, "housekeeping");
	if (!request->housekeeping_only && !text_equal_fold(value, "all"))
		return error_set(error, -EINVAL, "'%.40s' is not all or housekeeping", value);
	return 0;
}

static int parse_own_key(struct sampling_request *request, char *value, struct pmud_error *error)
{
	const struct sampling_ops *ops = sampling_ops[request->kind];
	int r = 0;

	if (!ops->parse_key)
		return error_set(error, -EINVAL, "expected a key before the '='");
	if (!ops->key_is_list)
		return ops->parse_key(request, value, error);
	for (struct ini_words words = { .rest = value }; r >= 0 && ini_words_next(&words);)
		r = ops->parse_key(request, words.word, error);
	return r;
}

/* An event that this host lacks leaves the rest of the profile usable, as in [Count]. */
static int check_event(enum sample_kind kind, const char *text, uint32_t line,
                       const struct pmud_encoder *encoder, struct diagnostics *diagnostics,
                       struct pmud_error *error)
{
	_cleanup_(event_list_deinit) struct pmud_event_list list = {};
	const int r = encoder_append(encoder, text, &list, &(size_t){ 0 }, error);

	if (r < 0)
		return r;
	if (list.count == 0 || list.count > SELECTED_EVENTS_MAX)
		return error_set(error, -EINVAL, "expected from 1 to %d events",
		                 SELECTED_EVENTS_MAX);
	if (strstr(text, "period=") || strstr(text, "freq="))
		diagnostics_warn(diagnostics, line,
		                 "a rate inside Event= is ignored; use Frequency= or Period=");

	for (const struct pmud_event *event = list.events; event < list.events + list.count;
	     event++) {
		struct pmud_error cause;

		if (event->failure != 0)
			diagnostics_add(diagnostics,
			                event->failure == -ENODEV ? SEVERITY_WARNING
			                                          : SEVERITY_ERROR,
			                line, "%s", event->failure_reason);
		else if (event_selection_check_event(kind, event, encoder, &cause) < 0)
			diagnostics_add(diagnostics, SEVERITY_ERROR, line, "%s", cause.message);
	}
	return 0;
}

static int load_entry(struct sampling_section *section, const struct ini_entry *entry,
                      const struct pmud_encoder *encoder, struct diagnostics *diagnostics,
                      struct pmud_error *error)
{
	struct sampling_request *request = &section->request;
	char *value = text_unquote(entry->value);

	switch (entry->key % KEYS_PER_SECTION) {
	case KEY_EVENT:
		free(section->event);
		request->event = section->event = strdup(value);
		if (!section->event)
			return error_oom(error);
		return check_event(request->kind, value, entry->line, encoder, diagnostics, error);
	case KEY_FREQUENCY:
		return sampling_request_parse_number(value, FREQUENCY_MAX, &request->frequency,
		                                     error);
	case KEY_PERIOD:
		return sampling_request_parse_number(value, PERIOD_MAX, &request->period, error);
	case KEY_CPUS:
		return parse_cpus(request, value, error);
	case KEY_OWN:
		return parse_own_key(request, value, error);
	default:
		return 0;
	}
}

static void finish_section(struct sampling_section *section, const struct pmud_encoder *encoder,
                           struct diagnostics *diagnostics)
{
	struct sampling_request *request = &section->request;
	const struct sampling_ops *ops = sampling_ops[request->kind];
	struct pmud_error error;

	if (request->frequency > 0 && request->period > 0)
		diagnostics_fail(diagnostics, section->line,
		                 "[%s] has both Frequency= and Period=; keep one",
		                 sample_kinds[request->kind].section);
	if (request->frequency == 0 && request->period == 0)
		request->frequency = ops->default_frequency;

	const int r = ops->finish_section ? ops->finish_section(request, encoder, &error) : 0;

	if (r != 0)
		diagnostics_add(diagnostics, r == -EINVAL ? SEVERITY_ERROR : SEVERITY_WARNING,
		                section->line, "%s", error.message);
}

void sampling_sections_load(struct sampling_sections *sections, const struct ini_file *file,
                            const struct pmud_encoder *encoder, struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < file->count; i++) {
		const struct ini_entry *entry = &file->entries[i];

		if (entry->table != sampling_keys)
			continue;

		const enum sample_kind kind = (enum sample_kind)(entry->key / KEYS_PER_SECTION);
		struct sampling_section *section = &sections->of[kind];
		struct pmud_error error;

		if (section->line == 0)
			*section = (struct sampling_section){ entry->line, { .kind = kind }, NULL };
		if (load_entry(section, entry, encoder, diagnostics, &error) < 0)
			diagnostics_fail(diagnostics, entry->line, "%s=: %s%s",
			                 sampling_keys[entry->key].name, error.message,
			                 strstr(error.message, "comment")
			                         ? ""
			                         : ini_comment_hint(entry->value));
	}
	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (sections->of[kind].line > 0)
			finish_section(&sections->of[kind], encoder, diagnostics);
}

void sampling_sections_deinit(struct sampling_sections *sections)
{
	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++)
		free(sections->of[kind].event);
	*sections = (struct sampling_sections){};
}

bool sampling_sections_any(const struct sampling_sections *sections)
{
	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (sections->of[kind].line > 0)
			return true;
	return false;
}
