/* pmuctl import: converts cAdvisor's perf configuration to a profile. */
#include "cli/common/output.h"
#include "cli/common/target-host.h"
#include "cli/common/verb.h"
#include "lib/base/json-writer.h"
#include "lib/base/suggestion.h"
#include "lib/config/cadvisor.h"
#include "lib/config/text-file.h"

/* The profile may be meant for other hosts, so errors on this host become warnings. */
static void check_on_this_host(const char *text, const struct pmud_encoder *encoder,
                               struct diagnostics *diagnostics)
{
	_cleanup_(diagnostics_deinit) struct diagnostics found = {};

	profile_unref(profile_parse("imported" PROFILE_SUFFIX, text, encoder, &found));
	for (size_t i = 0; i < found.count; i++) {
		const bool fatal = found.items[i].severity == SEVERITY_FATAL;

		diagnostics_add(diagnostics, fatal ? SEVERITY_FATAL : SEVERITY_WARNING, 0, "%s: %s",
		                fatal ? "in the profile" : "on this host", found.items[i].message);
	}
}

static int print_json(const char *path, const char *profile, const struct diagnostics *diagnostics)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	json_begin_object(&out, NULL);
	json_write_string(&out, "profile", profile);
	json_begin_array(&out, "problems");
	diagnostics_write_json(&out, path, diagnostics);
	json_end_array(&out);
	json_end_object(&out);
	return output_json_text(&out);
}

static int run(const struct invocation *invocation)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	_cleanup_(buffer_deinit) struct buffer profile = {};
	struct suggestion suggestion = { .typed = invocation->arguments[0] };
	const char *path = invocation->arguments[1];

	if (!text_equal_fold(suggestion.typed, "cadvisor")) {
		suggestion_offer(&suggestion, "cadvisor");
		return output_misuse("unknown format '%s'%s", suggestion.typed,
		                     output_hint(&suggestion, "; there is only cadvisor"));
	}
	if (target_host_new_encoder(invocation, &encoder) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	_cleanup_free_ char *text = text_file_load(path, &diagnostics);

	if (text)
		cadvisor_convert(text, encoder, &profile, &diagnostics);
	if (!diagnostics_fatal(&diagnostics))
		check_on_this_host(buffer_text(&profile), encoder, &diagnostics);
	output_diagnostics(path, &diagnostics);

	if (diagnostics_fatal(&diagnostics))
		return EXIT_FAILURE;
	if (invocation->json)
		return print_json(path, buffer_text(&profile), &diagnostics);
	for (char *rest = profile.data; rest && *rest != '\0';)
		output_line(stdout, "%s", strsep(&rest, "\n"));
	return EXIT_SUCCESS;
}

const struct verb import_verb = {
	.name = "import",
	.synopsis = "cadvisor FILE",
	.summary = "turn cAdvisor's perf configuration into a profile",
	.examples = "pmuctl import cadvisor perf.json >/etc/pmud/profiles.d/containers.conf",
	.options = OPTION_CPU | OPTION_SYSFS | OPTION_TABLES,
	.arguments_min = 2,
	.arguments_max = 2,
	.run = run,
};
