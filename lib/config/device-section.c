#include "lib/config/device-section.h"

#include "lib/base/array.h"
#include "lib/event/syntax.h"
#include "lib/metric/compiler.h"
#include "lib/metric/parser.h"

/* The state of a first pass over a formula, which adds the counters that it names. */
struct counter_scan {
	struct parser parser;
	struct profile *part;
	uint32_t line;
};

void device_section_each_word(const struct ini_file *file, const struct ini_key *key,
                              int (*add)(void *userdata, const char *word, uint32_t line,
                                         struct pmud_error *error),
                              void *userdata, struct diagnostics *diagnostics)
{
	for (const struct ini_entry *entry = NULL; (entry = ini_file_next(file, key, entry));) {
		struct ini_words words = INI_WORDS_OF(entry);
		struct pmud_error error;
		int r = 0;

		while (r >= 0 && ini_words_next(&words)) {
			if (strpbrk(words.word, "#;"))
				r = error_set(
					&error, -EINVAL,
					"'%.80s' is no name; a comment needs a line of its own",
					words.word);
			else
				r = add(userdata, words.word, words.line, &error);
		}
		if (r < 0)
			diagnostics_fail(diagnostics, words.line, "%s", error.message);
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

	/* No PMU has type UINT32_MAX, so the counter never compares equal to a perf event. */
	_cleanup_(event_deinit) struct pmud_event event = {
		.name = strdup(name),
		.line = line,
		.attr.type = UINT32_MAX,
		.host_wide = true,
		.scale = 1,
	};

	return event.name && event_list_add(&part->events, &event) == 0 ? 0 : error_oom(error);
}

static int add_named_counter(struct parser *parser, const struct parser_name *name)
{
	const struct counter_scan *scan = (const struct counter_scan *)parser;
	const char *text = name->text;
	int r = 0;

	if (!name->in_has_event && !strpbrk(text, "#-./:*?[") &&
	    !text_equal(text, "duration_time") &&
	    profile_find_metric(scan->part, text) == scan->part->n_metrics)
		r = device_section_add_event(scan->part, text, scan->line, parser->error);
	return r < 0 ? r : expression_add_number(parser->expression, 1, parser->error);
}

/* Errors are ignored here, since metric_define() reports them later. */
static void add_formula_counters(struct profile *part, const char *text, uint32_t line)
{
	_cleanup_(expression_deinit) struct expression expression = {};
	const char *formula = strchr(text, '=');
	struct counter_scan scan = {
		.parser = { .expression = &expression, .resolve = add_named_counter },
		.part = part,
		.line = line,
	};

	if (formula && strlen(text) <= METRIC_LENGTH_MAX)
		parser_run(&scan.parser, formula + 1);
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
	if (profile_find_metric(part, metric.name) < part->n_metrics)
		return error_set(error, -EEXIST, "there is already a metric named %s", metric.name);
	if (!ARRAY_APPEND(part->metrics, part->n_metrics))
		return error_oom(error);
	metric.line = line;
	part->metrics[part->n_metrics - 1] = metric;
	metric = (struct metric){};
	return 0;
}

void device_section_load_metrics(struct profile *part, const struct ini_file *file,
                                 const struct ini_key *key, bool add_counters,
                                 const struct pmud_encoder *encoder,
                                 struct diagnostics *diagnostics)
{
	size_t n_listed = 0;

	for (const struct ini_entry *entry = NULL; (entry = ini_file_next(file, key, entry));) {
		struct pmud_error error;
		size_t offset = 0;

		if (++n_listed > PROFILE_METRICS_MAX) {
			diagnostics_fail(diagnostics, entry->line, "more than %d metrics",
			                 PROFILE_METRICS_MAX);
			return;
		}

		const char *text = text_unquote(entry->value);

		if (add_counters)
			add_formula_counters(part, text, entry->line);
		if (add_metric(part, text, entry->line, encoder, &offset, &error) < 0)
			diagnostics_fail(
				diagnostics,
				ini_entry_line(entry, (size_t)(text - entry->value) + offset), "%s",
				error.message);
	}
}
