#include "lib/config/sampling-section.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/suggestion.h"
#include "lib/perf/branch-filter.h"
#include "lib/perf/event-select.h"

#include <inttypes.h>

#define PERIOD_MAX (UINT64_C(1) << 40)

/* Each section has these, in this order. The last is its own. */
enum key {
	KEY_HEADER,
	KEY_EVENT,
	KEY_FREQUENCY,
	KEY_PERIOD,
	KEY_OWN,
	KEYS_PER_SECTION
};

enum {
	FREQUENCY_MAX = 1000000,
	LATENCY_MAX = 65535
};

const struct ini_key sampling_keys[] = {
	{ "Memory", INI_HEADER },   { "Memory", "Event" },
	{ "Memory", "Frequency" },  { "Memory", "Period" },
	{ "Memory", "MinLatency" }, { "Branches", INI_HEADER },
	{ "Branches", "Event" },    { "Branches", "Frequency" },
	{ "Branches", "Period" },   { "Branches", "Filter" },
	{ "Stacks", INI_HEADER },   { "Stacks", "Event" },
	{ "Stacks", "Frequency" },  { "Stacks", "Period" },
	{ "Stacks", "CallGraph" },  {},
};

/* perf's names. Types are saved wherever the processor can, so save_type adds nothing. */
static const struct {
	const char *name;
	uint64_t bit;
} filters[] = {
	{ "any", PERF_SAMPLE_BRANCH_ANY },
	{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL },
	{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN },
	{ "call", PERF_SAMPLE_BRANCH_CALL },
	{ "cond", PERF_SAMPLE_BRANCH_COND },
	{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL },
	{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP },
	{ "abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX },
	{ "in_tx", PERF_SAMPLE_BRANCH_IN_TX },
	{ "no_tx", PERF_SAMPLE_BRANCH_NO_TX },
	{ "u", PERF_SAMPLE_BRANCH_USER },
	{ "k", PERF_SAMPLE_BRANCH_KERNEL },
	{ "hv", PERF_SAMPLE_BRANCH_HV },
	{ "save_type", 0 },
};

void branch_filter_format(struct buffer *out, uint64_t branch_filter)
{
	const char *separator = "";

	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		if (!(branch_filter & filters[i].bit))
			continue;
		buffer_printf(out, "%s%s", separator, filters[i].name);
		separator = ",";
	}
}

void sampling_request_write_json(struct buffer *out, const struct sampling_request *request)
{
	_cleanup_(buffer_deinit) struct buffer filter = {};

	json_write_string(out, "kind", sample_kinds[request->kind].name);
	if (request->event)
		json_write_string(out, "event", request->event);
	if (request->period > 0)
		json_write_count(out, "period", request->period);
	else
		json_write_count(out, "frequency", request->frequency);
	if (request->min_latency > 0)
		json_write_count(out, "minLatency", request->min_latency);

	branch_filter_format(&filter, request->branch_filter);
	if (request->kind == SAMPLE_BRANCHES)
		json_write_string(out, "filter", buffer_text(&filter));
	if (request->kind == SAMPLE_STACKS)
		json_write_string(out, "callGraph", request->lbr_call_stack ? "lbr" : "fp");
}

static int add_filter(const char *word, uint64_t *filter, struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = word };

	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		if (text_equal_fold(filters[i].name, word)) {
			*filter |= filters[i].bit;
			return 0;
		}
		suggestion_offer(&suggestion, filters[i].name);
	}
	return error_set(error, -EINVAL, "'%.40s' is not a type of branch or a privilege level%s",
	                 word, suggestion.hint[0] ? suggestion.hint : "; see pmud.sampling(5)");
}

static int parse_filter(char *text, uint64_t *filter, struct pmud_error *error)
{
	char *state = NULL;
	int r = 0;

	for (char *word = strtok_r(text, INI_LIST_SEPARATORS, &state); word && r >= 0;
	     word = strtok_r(NULL, INI_LIST_SEPARATORS, &state))
		r = add_filter(word, filter, error);
	return r;
}

static int parse_number(const char *text, uint64_t maximum, uint64_t *ret, struct pmud_error *error)
{
	if (text_to_u64(text, 0, ret) < 0 || *ret == 0 || *ret > maximum)
		return error_set(error, -EINVAL, "'%.40s' is not a whole number from 1 to %" PRIu64,
		                 text, maximum);
	return 0;
}

static int parse_own(struct sampling_request *request, char *text, struct pmud_error *error)
{
	uint64_t latency = 0;

	if (request->kind == SAMPLE_BRANCHES)
		return parse_filter(text, &request->branch_filter, error);
	if (request->kind == SAMPLE_STACKS) {
		request->lbr_call_stack = text_equal_fold(text, "lbr");
		if (!request->lbr_call_stack && !text_equal_fold(text, "fp"))
			return error_set(error, -EINVAL, "'%.40s' is neither fp nor lbr", text);
		return 0;
	}

	const int r = parse_number(text, LATENCY_MAX, &latency, error);

	request->min_latency = (uint32_t)latency;
	return r;
}

/* An event that this host lacks leaves the rest of the profile usable, as in [Count]. */
static int check_event(enum sample_kind kind, const char *text, uint32_t line,
                       const struct pmud_encoder *encoder, struct diagnostics *diagnostics,
                       struct pmud_error *error)
{
	_cleanup_(event_list_deinit) struct pmud_event_list list = {};
	size_t offset = 0;
	const int r = encoder_append(encoder, text, &list, &offset, error);

	if (r < 0)
		return r;
	if (list.count == 0 || list.count > SELECTED_EVENTS_MAX)
		return error_set(error, -EINVAL, "expected from 1 to %d events",
		                 SELECTED_EVENTS_MAX);
	if (strstr(text, "period=") || strstr(text, "freq="))
		diagnostics_add(diagnostics, SEVERITY_WARNING, line,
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

static int apply(struct sampling_section *section, const struct ini_entry *entry,
                 const struct pmud_encoder *encoder, struct diagnostics *diagnostics,
                 struct pmud_error *error)
{
	struct sampling_request *request = &section->request;
	char *value = text_unquote(entry->value);

	switch (entry->key % KEYS_PER_SECTION) {
	case KEY_EVENT:
		free(section->event);
		request->event = section->event = strdup(value);
		return section->event ? check_event(request->kind, value, entry->line, encoder,
		                                    diagnostics, error)
		                      : error_oom(error);
	case KEY_FREQUENCY:
		return parse_number(value, FREQUENCY_MAX, &request->frequency, error);
	case KEY_PERIOD:
		return parse_number(value, PERIOD_MAX, &request->period, error);
	case KEY_OWN:
		return parse_own(request, value, error);
	default:
		return 0;
	}
}

static void check_filter(const struct sampling_section *section, const struct pmud_encoder *encoder,
                         struct diagnostics *diagnostics)
{
	uint64_t filter = section->request.branch_filter;
	const char *note = NULL;
	struct pmud_error error;
	const int r = branch_filter_adapt(&filter, encoder, &note, &error);

	if (r < 0 || note)
		diagnostics_add(diagnostics, r == -EINVAL ? SEVERITY_ERROR : SEVERITY_WARNING,
		                section->line, "%s", r < 0 ? error.message : note);
}

static void finish(struct sampling_section *section, const struct pmud_encoder *encoder,
                   struct diagnostics *diagnostics)
{
	struct sampling_request *request = &section->request;
	const struct sampling_request defaults = sampling_request_default(request->kind);

	if (request->frequency > 0 && request->period > 0)
		diagnostics_add(diagnostics, SEVERITY_FATAL, section->line,
		                "[%s] has both Frequency= and Period=; keep one",
		                sample_kinds[request->kind].section);
	if (request->frequency == 0 && request->period == 0)
		request->frequency = defaults.frequency;
	if ((request->branch_filter & BRANCH_FILTER_TYPES) == 0)
		request->branch_filter |= defaults.branch_filter;
	if (request->kind == SAMPLE_BRANCHES)
		check_filter(section, encoder, diagnostics);
	if (request->event && request->min_latency > 0 && !strstr(request->event, "ibs_op"))
		diagnostics_add(diagnostics, SEVERITY_WARNING, section->line,
		                "MinLatency= does not change an Event=; give that an ldlat= term");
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
		if (apply(section, entry, encoder, diagnostics, &error) < 0)
			diagnostics_add(diagnostics, SEVERITY_FATAL, entry->line, "%s=: %s",
			                sampling_keys[entry->key].name, error.message);
	}
	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (sections->of[kind].line > 0)
			finish(&sections->of[kind], encoder, diagnostics);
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
