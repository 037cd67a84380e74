/* A file in any encoding, taken as a profile, as pmud.conf or as cAdvisor's configuration. */
#include "checks.h"
#include "lib/config/cadvisor.h"
#include "lib/config/settings.h"
#include "lib/config/text-file.h"
#include "scratch.h"

static struct pmud_encoder *encoder;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	encoder = scratch_encoder("server", "tables");
	return 0;
}

static void try_profile(const char *text, bool live)
{
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	_cleanup_(profile_unrefp) struct profile *profile =
		live ? profile_parse_live("input", text, 0, encoder, &diagnostics)
		     : profile_parse("input.conf", text, encoder, &diagnostics);

	check_diagnostics(&diagnostics);
	CHECK(!profile == diagnostics_fatal(&diagnostics));
	if (profile)
		check_profile(profile);
}

static void try_settings(const char *path)
{
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	struct settings settings;

	settings_load(path, &settings, &diagnostics);
	check_diagnostics(&diagnostics);
}

static void try_cadvisor(const char *text)
{
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	_cleanup_(buffer_deinit) struct buffer out = {};

	cadvisor_convert(text, encoder, &out, &diagnostics);
	check_diagnostics(&diagnostics);
	if (!diagnostics_fatal(&diagnostics))
		try_profile(buffer_text(&out), false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = scratch_write("input.conf", data, size);
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	_cleanup_free_ char *text = text_file_load(path, &diagnostics);

	CHECK(!text == diagnostics_fatal(&diagnostics));
	if (!text)
		return 0;
	if (text[0] == '{')
		try_cadvisor(text);
	else if (strcasestr(text, "[Daemon"))
		try_settings(path);
	else
		try_profile(text, size % 4 == 0);
	return 0;
}
