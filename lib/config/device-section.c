#include "lib/config/device-section.h"

#include "lib/base/array.h"
#include "lib/event/syntax.h"
#include "lib/metric/compiler.h"
#include "lib/metric/parser.h"

/* A first pass over a formula, for the counters that it names. */
struct gatherer {
	struct parser parser;
	struct profile *part;
	uint32_t line;
};

static bool is_of(const struct ini_entry *entry, const struct ini_key *key)
{
	return &entry->table[entry->key] == key;
}

const struct ini_entry *device_section_last(const struct ini_file *file, const struct ini_key *key)
{
	for (size_t i = file->count; i > 0; i--)
		if (is_of(&file->entries[i - 1], key))
			return &file->entries[i - 1];
	return NULL;
}

void device_section_each_word(const struct ini_file *file, const struct ini_key *key,
                              int (*take)(void *userdata, const char *word, uint32_t line,
                                          struct pmud_error *error),
                              void *userdata, struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < file->count; i++) {
		const struct ini_entry *entry = &file->entries[i];
		const char *text = is_of(entry, key) ? entry->value : "";

		while (*(text += strspn(text, INI_LIST_SEPARATORS)) != '\0') {
			const uint32_t line = ini_entry_line(entry, (size_t)(text - entry->value));
			_cleanup_free_ char *word =
				strndup(text, strcspn(text, INI_LIST_SEPARATORS));
			struct pmud_error error;
			int r = word ? 0 : error_oom(&error);

			if (word && strpbrk(word, "#;"))
				r = error_set(
					&error, -EINVAL,
					"'%.80s' is no name; a comment needs a line of its own",
					word);
			if (r < 0 || take(userdata, word, line, &error) < 0) {
				diagnostics_add(diagnostics, SEVERITY_FATAL, line, "%s",
				                error.message);
				break;
			}
			text += strcspn(text, INI_LIST_SEPARATORS);
		}
	}
}

const struct pmud_event *device_section_find_event(const struct profile *part, const char *name)
{
	for (size_t i = 0; i < part->events.count; i++)
		if (text_equal_fold(part->events.events[i].name, name))
			return &part->events.events[i];
	return NULL;
}

int device_section_add_event(struct profile *part, const char *name, uint32_t line,
                             struct pmud_error *error)
{
	if (device_section_find_event(part, name))
		return 0;
	if (part->events.count == SYNTAX_EVENTS_MAX)
		return error_set(error, -E2BIG, "more than %d counters", SYNTAX_EVENTS_MAX);

	/* No PMU has that type, so no perf event passes for the same counter. */
	_cleanup_(event_deinit) struct pmud_event event = {
		.name = strdup(name),
		.line = line,
		.attr.type = UINT32_MAX,
		.host_wide = true,
		.scale = 1,
	};

	return event.name && event_list_add(&part->events, &event) == 0 ? 0 : error_oom(error);
}

static bool has_metric(const struct profile *part, const char *name)
{
	for (size_t i = 0; i < part->n_metrics; i++)
		if (text_equal(part->metrics[i].name, name))
			return true;
	return false;
}

static int gather_name(struct parser *parser, const struct parser_name *name)
{
	const struct gatherer *gatherer = (const struct gatherer *)parser;
	const char *text = name->text;
	int r = 0;

	if (!name->asked_about && !strpbrk(text, "#-./:*?[") &&
	    !text_equal(text, "duration_time") && !has_metric(gatherer->part, text))
		r = device_section_add_event(gatherer->part, text, gatherer->line, parser->error);
	return r < 0 ? r : expression_add_number(parser->expression, 1, parser->error);
}

/* Whatever is wrong with the formula, the compiler will say. */
static void gather(struct profile *part, const char *text, uint32_t line)
{
	_cleanup_(expression_deinit) struct expression expression = {};
	const char *formula = strchr(text, '=');
	struct pmud_error ignored;
	struct gatherer gatherer = {
		.parser = { .expression = &expression, .resolve = gather_name, .error = &ignored },
		.part = part,
		.line = line,
	};

	if (formula && strlen(text) <= METRIC_LENGTH_MAX)
		parser_run(&gatherer.parser, formula + 1);
}

static int add_metric(struct profile *part, const char *text, uint32_t line,
                      const struct pmud_encoder *encoder, size_t *ret_offset,
                      struct pmud_error *error)
{
	_cleanup_(metric_deinit) struct metric metric = {};
	const size_t n_events = part->events.count;
	const struct metric_scope scope = {
		.encoder = encoder,
		.constants = &(struct constants){ .encoder = encoder },
		.events = &part->events,
		.metrics = part->metrics,
		.n_metrics = part->n_metrics,
		.host_wide = true,
	};
	const int r = metric_define(&metric, &scope, text, ret_offset, error);

	if (r < 0)
		return r;
	if (part->events.count > n_events)
		return error_set(error, -ENOENT, "'%.80s' is no counter of this section's device",
		                 part->events.events[n_events].name);
	if (has_metric(part, metric.name))
		return error_set(error, -EEXIST, "there is already a metric named %s", metric.name);
	if (!ARRAY_APPEND(part->metrics, part->n_metrics))
		return error_oom(error);
	metric.line = line;
	part->metrics[part->n_metrics - 1] = metric;
	metric = (struct metric){};
	return 0;
}

void device_section_load_metrics(struct profile *part, const struct ini_file *file,
                                 const struct ini_key *key, bool open,
                                 const struct pmud_encoder *encoder,
                                 struct diagnostics *diagnostics)
{
	size_t n_listed = 0;

	for (size_t i = 0; i < file->count; i++) {
		const struct ini_entry *entry = &file->entries[i];
		struct pmud_error error;
		size_t offset = 0;

		if (!is_of(entry, key))
			continue;
		if (++n_listed > PROFILE_METRICS_MAX) {
			diagnostics_add(diagnostics, SEVERITY_FATAL, entry->line,
			                "more than %d metrics", PROFILE_METRICS_MAX);
			return;
		}

		const char *text = text_unquote(entry->value);

		if (open)
			gather(part, text, entry->line);
		if (add_metric(part, text, entry->line, encoder, &offset, &error) < 0)
			diagnostics_add(
				diagnostics, SEVERITY_FATAL,
				ini_entry_line(entry, (size_t)(text - entry->value) + offset), "%s",
				error.message);
	}
}
