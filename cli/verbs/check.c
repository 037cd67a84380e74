/* pmuctl check: validates profiles and pmud.conf without the daemon. */
#include "cli/check/models.h"
#include "cli/check/summary.h"
#include "cli/common/output.h"
#include "cli/common/target-host.h"
#include "cli/common/verb.h"
#include "lib/base/json-writer.h"
#include "lib/config/settings.h"

static void begin_file(struct buffer *out, const char *path, bool usable,
                       const struct diagnostics *problems)
{
	json_begin_object(out, NULL);
	json_write_string(out, "file", path);
	json_write_bool(out, "usable", usable);
	json_begin_array(out, "problems");
	diagnostics_write_json(out, path, problems);
	json_end_array(out);
}

static bool fail_out_of_memory(void)
{
	output_message("out of memory");
	return false;
}

/* Returns whether the file is free of errors. json is NULL for text output. */
static bool check_profile(const struct check_models *models, size_t file, const char *path,
                          struct buffer *json)
{
	_cleanup_(diagnostics_deinit) struct diagnostics problems = {};
	const struct checked_file *own = &models->own->files[file];
	const struct check_host *other = own->planned ? NULL : check_models_first(models, file);
	const struct profile_summary summary = {
		.profile = other ? other->files[file].profile : own->profile,
		.prediction = own->planned ? &own->prediction : NULL,
		.other_cpu = other ? other->encoder->cpu.full_name : NULL,
	};

	if (check_models_problems(models, file, &problems) < 0)
		return fail_out_of_memory();
	output_diagnostics(path, &problems);

	if (json) {
		begin_file(json, path, own->profile != NULL, &problems);
		if (own->profile) {
			summary_write_json(json, &summary);
			check_models_write_json(json, models, file);
		}
		json_end_object(json);
	} else if (own->profile) {
		if (summary_print(&summary) != EXIT_SUCCESS)
			return false;
		if (check_models_print(models, file) < 0)
			return fail_out_of_memory();
	}
	return problems.worst == SEVERITY_WARNING;
}

static bool check_settings(const char *path, struct buffer *json)
{
	_cleanup_(tables_freep) struct tables *tables = NULL;
	struct settings settings = settings_default();
	_cleanup_(diagnostics_deinit) struct diagnostics problems = {};
	const bool usable = settings_load(path, &settings, &problems);
	struct pmud_error error;

	if (settings.tables[0] != '\0' &&
	    tables_new(settings.tables, &(struct cpu_model){}, &tables, &error) < 0)
		diagnostics_add(&problems, SEVERITY_ERROR, 0, "Tables=: %s", error.message);

	output_diagnostics(path, &problems);
	if (json) {
		begin_file(json, path, usable, &problems);
		json_end_object(json);
	} else if (usable) {
		output_line(stdout, "Settings (%s): usable", path);
	}
	return problems.worst == SEVERITY_WARNING;
}

/*
 * Whether the file holds the daemon's settings. Inside profiles.d, a file called pmud.conf is
 * instead a profile named pmud.
 */
static bool is_settings(const char *path)
{
	const char *name = basename(path);

	if (!text_equal(name, "pmud.conf"))
		return false;

	_cleanup_free_ char *directory = text_format("%.*s.", (int)(name - path), path);
	_cleanup_free_ char *resolved = directory ? realpath(directory, NULL) : NULL;

	return !resolved || !text_ends_with(resolved, "/profiles.d");
}

static int list_profiles(const struct invocation *invocation, struct text_list *ret)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < invocation->n_arguments; i++) {
		const char *path = invocation->arguments[i];

		if (is_settings(path))
			continue;
		if (profile_is_masked(path))
			output_line(stderr, "%s: masked", path);
		else
			r = text_list_add(ret, "%s", path);
	}
	return r;
}

static int run(const struct invocation *invocation)
{
	_cleanup_(text_list_deinit) struct text_list paths = {};
	_cleanup_(check_host_deinit) struct check_host own = {};
	_cleanup_(check_models_deinit) struct check_models models = {};
	_cleanup_(buffer_deinit) struct buffer json = {};
	struct buffer *out = invocation->json ? &json : NULL;
	struct pmud_encoder *encoder = NULL;
	bool is_valid = true;

	if (list_profiles(invocation, &paths) < 0)
		return output_failure("out of memory");
	if (target_host_new_encoder(invocation, &encoder) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	int r = check_host_init(&own, encoder, &paths);

	if (r >= 0)
		r = check_models_init(&models, &own, &paths);
	if (r < 0)
		return output_failure("%s", r == -ENOMEM ? "out of memory" : strerror(-r));

	json_begin_object(&json, NULL);
	json_begin_array(&json, "profiles");
	for (size_t i = 0; i < paths.count; i++)
		is_valid &= check_profile(&models, i, paths.items[i], out);
	json_end_array(&json);

	json_begin_array(&json, "settings");
	for (size_t i = 0; i < invocation->n_arguments; i++)
		if (is_settings(invocation->arguments[i]))
			is_valid &= check_settings(invocation->arguments[i], out);
	json_end_array(&json);
	json_end_object(&json);

	if (invocation->json)
		is_valid &= output_json_text(&json) == EXIT_SUCCESS;
	return is_valid ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb check_verb = {
	.name = "check",
	.synopsis = "FILE...",
	.summary = "validate profiles or pmud.conf, and say what will fit the PMU",
	.examples = "pmuctl check /etc/pmud/profiles.d/*.conf\n"
		    "pmuctl check --cpu GenuineIntel-6-8F web.conf",
	.options = OPTION_CPU | OPTION_SYSFS | OPTION_TABLES,
	.arguments_min = 1,
	.arguments_max = SIZE_MAX,
	.run = run,
};
