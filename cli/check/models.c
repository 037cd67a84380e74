#include "cli/check/models.h"

#include "cli/check/summary.h"
#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"
#include "lib/config/cpu-pattern.h"

enum {
	NAMES_SHOWN = 4
};

/* A list of models for a message: "A, B, C, D and 2 more". */
struct model_names {
	struct buffer text;
	size_t count;
};

static void model_names_deinit(struct model_names *names)
{
	buffer_deinit(&names->text);
}

static void model_names_add(struct model_names *names, const struct check_host *host)
{
	if (names->count++ < NAMES_SHOWN)
		buffer_printf(&names->text, "%s%s", names->count > 1 ? ", " : "",
		              host->encoder->cpu.full_name);
}

static const char *model_names_finish(struct model_names *names)
{
	if (names->count > NAMES_SHOWN)
		buffer_printf(&names->text, " and %zu more", names->count - NAMES_SHOWN);
	return buffer_text(&names->text);
}

void check_models_deinit(struct check_models *models)
{
	for (size_t i = 0; i < models->count; i++)
		check_host_deinit(&models->hosts[i]);
	for (size_t i = 0; models->names && i < models->own->count; i++)
		text_list_deinit(&models->names[i]);
	free(models->hosts);
	free(models->names);
}

static int add_host(struct check_models *models, const char *name, const struct text_list *paths)
{
	const struct pmud_encoder *own = models->own->encoder;
	struct pmud_encoder *encoder = NULL;

	for (size_t i = 0; i < models->count; i++)
		if (text_equal(models->hosts[i].encoder->cpu.full_name, name))
			return 0;
	if (text_equal(own->cpu.full_name, name))
		return 0;

	struct check_host *host = ARRAY_APPEND(models->hosts, models->count);
	int r = host ? encoder_new_for(own, name, &encoder, NULL) : -ENOMEM;

	/* The directory of event tables may lack this vendor, so try again without it. */
	if (r < 0 && r != -ENOMEM)
		r = encoder_new_offline(name, NULL, &encoder, NULL);
	return r < 0 ? r : check_host_init(host, encoder, paths);
}

int check_models_init(struct check_models *models, const struct check_host *own,
                      const struct text_list *paths)
{
	int r = 0;

	*models = (struct check_models){ .own = own,
		                         .names = calloc(own->count + 1, sizeof(*models->names)) };
	if (!models->names)
		return -ENOMEM;

	for (size_t file = 0; r >= 0 && file < own->count; file++) {
		const struct profile *profile = own->files[file].profile;
		struct text_list *names = &models->names[file];

		for (size_t i = 0; r >= 0 && profile && i < profile->match.cpus.count; i++)
			r = cpu_pattern_expand(profile->match.cpus.items[i], names);
		for (size_t i = 0; r >= 0 && i < names->count; i++)
			r = add_host(models, names->items[i], paths);
	}
	return r;
}

/* Steps to the next host that the file names, starting from NULL. */
static const struct check_host *next_host(const struct check_models *models, size_t file,
                                          const struct check_host *host)
{
	for (size_t i = host ? (size_t)(host - models->hosts) + 1 : 0; i < models->count; i++)
		if (text_list_contains(&models->names[file],
		                       models->hosts[i].encoder->cpu.full_name))
			return &models->hosts[i];
	return NULL;
}

const struct check_host *check_models_first(const struct check_models *models, size_t file)
{
	const struct check_host *host = next_host(models, file, NULL);

	while (host && !host->files[file].profile)
		host = next_host(models, file, host);
	return host;
}

/* Whether two messages are the same, apart from the name of the model that each is about. */
static bool is_same_message(const char *a, const char *a_cpu, const char *b, const char *b_cpu)
{
	while (*a != '\0' || *b != '\0') {
		const char *a_rest = text_after(a, a_cpu);
		const char *b_rest = text_after(b, b_cpu);

		if (a_rest && b_rest) {
			a = a_rest;
			b = b_rest;
		} else if (*a++ != *b++) {
			return false;
		}
	}
	return true;
}

static bool has_problem(const struct check_host *host, size_t file,
                        const struct check_host *found_on, const struct diagnostic *problem)
{
	const struct diagnostics *own = &host->files[file].diagnostics;

	for (size_t i = 0; i < own->count; i++)
		if (own->items[i].line == problem->line &&
		    is_same_message(own->items[i].message, host->encoder->cpu.name,
		                    problem->message, found_on->encoder->cpu.name))
			return true;
	return false;
}

/*
 * Whether CPU= names the model without a glob. Only then is a problem on that model surely an
 * error, since a glob may match models that the user does not have.
 */
static bool is_named_exactly(const struct check_models *models, size_t file,
                             const struct check_host *host)
{
	const struct text_list *patterns = &models->own->files[file].profile->match.cpus;

	for (size_t i = 0; i < patterns->count; i++)
		if (!strpbrk(patterns->items[i], "*?[") &&
		    cpu_model_matches(&host->encoder->cpu, patterns->items[i]))
			return true;
	return false;
}

/*
 * Copies a message that several models share, without the name of the one model that it was written
 * for.
 */
static void write_without_model(struct buffer *out, const char *message, const char *model)
{
	for (const char *at; (at = strstr(message, model));) {
		const char *rest = at + strlen(model);
		const bool is_aside = at - message >= 2 && text_after(at - 2, ", ") && *rest == ',';

		/* "this CPU, MODEL, has" becomes "this CPU has". */
		buffer_append(out, message, (size_t)(at - message) - (is_aside ? 2 : 0));
		buffer_puts(out, is_aside ? "" : "these models");
		message = is_aside ? rest + 1 : rest;
	}
	buffer_puts(out, message);
}

/* Adds one problem for all the models that share it, if found_on is the first of them. */
static int add_problem(const struct check_models *models, size_t file,
                       const struct check_host *found_on, const struct diagnostic *problem,
                       struct diagnostics *ret)
{
	_cleanup_(model_names_deinit) struct model_names names = {};
	_cleanup_(buffer_deinit) struct buffer message = {};
	const char *model = found_on->encoder->cpu.name;
	const struct checked_file *own = &models->own->files[file];
	enum severity severity = SEVERITY_WARNING;
	bool everywhere = !own->planned;

	if (own->planned && diagnostics_has(&own->diagnostics, problem->line, problem->message))
		return 0;
	for (const struct check_host *host = NULL; (host = next_host(models, file, host));) {
		if (!has_problem(host, file, found_on, problem)) {
			everywhere = false;
			continue;
		}
		if (host < found_on)
			return 0;
		model_names_add(&names, host);
		if (is_named_exactly(models, file, host))
			severity = problem->severity;
	}

	if (everywhere)
		severity = problem->severity;
	if (names.count > 1)
		write_without_model(&message, problem->message, model);
	else
		buffer_puts(&message, problem->message);

	if (everywhere && (names.count == 1 || !strstr(problem->message, model)))
		diagnostics_add(ret, severity, problem->line, "%s", problem->message);
	else
		diagnostics_add(ret, severity, problem->line, "on %s: %s",
		                model_names_finish(&names), buffer_text(&message));
	return names.text.failed || message.failed ? -ENOMEM : 0;
}

static void copy_problems(const struct diagnostics *source, struct diagnostics *ret)
{
	for (size_t i = 0; i < source->count; i++)
		diagnostics_add(ret, source->items[i].severity, source->items[i].line, "%s",
		                source->items[i].message);
	ret->omitted += source->omitted;
	ret->worst = MAX(ret->worst, source->worst);
}

static int warn_of_unknown_globs(const struct profile *profile, struct diagnostics *ret)
{
	for (size_t i = 0; profile && i < profile->match.cpus.count; i++) {
		_cleanup_(text_list_deinit) struct text_list names = {};
		const char *pattern = profile->match.cpus.items[i];

		if (cpu_pattern_expand(pattern, &names) < 0)
			return -ENOMEM;
		if (names.count == 0)
			diagnostics_add(
				ret, SEVERITY_WARNING, 0,
				"CPU=%.80s matches no model that pmud knows, so nothing was "
				"checked for it; name one with --cpu",
				pattern);
	}
	return 0;
}

int check_models_problems(const struct check_models *models, size_t file, struct diagnostics *ret)
{
	const struct checked_file *own = &models->own->files[file];
	const struct check_host *host = next_host(models, file, NULL);
	int r = 0;

	if (own->planned || !host)
		copy_problems(&own->diagnostics, ret);
	for (; r >= 0 && host; host = next_host(models, file, host)) {
		const struct diagnostics *problems = &host->files[file].diagnostics;

		for (size_t i = 0; r >= 0 && i < problems->count; i++)
			r = add_problem(models, file, host, &problems->items[i], ret);
		ret->omitted += problems->omitted;
	}
	return r < 0 ? r : warn_of_unknown_globs(own->profile, ret);
}

/* How many of a file's events fit one host's PMU, in words. */
struct fit_summary {
	char text[96];
};

static struct fit_summary summarize_fit(const struct checked_file *checked)
{
	struct fit_summary fit = { "the file cannot be used" };
	size_t counts[EVENT_NEVER_FITS + 1] = {};

	if (!checked->planned)
		return fit;

	const struct pmud_event_list *events = &checked->profile->events;

	for (size_t i = 0; i < events->count; i++)
		counts[checked->prediction.items[i].kind] += !events->events[i].hidden;
	snprintf(fit.text, sizeof(fit.text),
	         "events that fit: %zu, multiplex: %zu, never count: %zu", counts[EVENT_FITS],
	         counts[EVENT_MULTIPLEXES], counts[EVENT_NEVER_FITS]);
	if (events->count == 0)
		snprintf(fit.text, sizeof(fit.text), "usable");
	return fit;
}

static int print_fit(const struct check_models *models, size_t file, const struct check_host *first)
{
	_cleanup_(model_names_deinit) struct model_names names = {};
	const struct fit_summary fit = summarize_fit(&first->files[file]);

	for (const struct check_host *host = NULL; (host = next_host(models, file, host));) {
		if (!text_equal(summarize_fit(&host->files[file]).text, fit.text))
			continue;
		if (host < first)
			return 0;
		model_names_add(&names, host);
	}
	output_line(stdout, "  On %s: %s", model_names_finish(&names), fit.text);
	return buffer_status(&names.text);
}

static int print_assumptions(const struct checked_file *checked, struct text_list *printed)
{
	for (size_t i = 0; i < checked->assumptions.count; i++) {
		const char *text = checked->assumptions.items[i];

		if (text_list_contains(printed, text))
			continue;
		if (printed->count == 0)
			output_line(stdout, "  Assumed of the host:");
		output_line(stdout, "    %s", text);
		if (text_list_add(printed, "%s", text) < 0)
			return -ENOMEM;
	}
	return 0;
}

int check_models_print(const struct check_models *models, size_t file)
{
	_cleanup_(text_list_deinit) struct text_list printed = {};

	for (const struct check_host *host = NULL; (host = next_host(models, file, host));)
		if (print_fit(models, file, host) < 0)
			return -ENOMEM;
	if (print_assumptions(&models->own->files[file], &printed) < 0)
		return -ENOMEM;
	for (const struct check_host *host = NULL; (host = next_host(models, file, host));)
		if (print_assumptions(&host->files[file], &printed) < 0)
			return -ENOMEM;
	return 0;
}

static void write_assumptions(struct buffer *out, const struct checked_file *checked)
{
	json_begin_array(out, "assumptions");
	for (size_t i = 0; i < checked->assumptions.count; i++)
		json_write_string(out, NULL, checked->assumptions.items[i]);
	json_end_array(out);
}

void check_models_write_json(struct buffer *out, const struct check_models *models, size_t file)
{
	write_assumptions(out, &models->own->files[file]);
	json_begin_array(out, "models");
	for (const struct check_host *host = NULL; (host = next_host(models, file, host));) {
		const struct checked_file *checked = &host->files[file];

		json_begin_object(out, NULL);
		json_write_string(out, "cpu", host->encoder->cpu.full_name);
		json_write_bool(out, "usable", checked->planned);
		if (checked->planned)
			summary_write_counts(out, checked->profile, &checked->prediction);
		write_assumptions(out, checked);
		json_end_object(out);
	}
	json_end_array(out);
}
