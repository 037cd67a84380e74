#include "cli/common/target-host.h"

#include "cli/common/output.h"
#include "lib/config/settings.h"

int target_host_new_encoder(const struct invocation *invocation, struct pmud_encoder **ret)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(diagnostics_deinit) struct diagnostics ignored = {};
	struct settings settings = settings_default();
	const char *tables = invocation->tables;
	struct pmud_error error;

	if (!tables && settings_load(PMUD_SETTINGS, &settings, &ignored) &&
	    settings.tables[0] != '\0')
		tables = settings.tables;
	if ((invocation->cpu || invocation->sysfs ? encoder_new_offline : pmud_encoder_new)(
		    invocation->cpu, invocation->sysfs, &encoder, &error) < 0)
		return output_failure("%s", error.message);

	const int r = pmud_encoder_set_tables(encoder, tables, &error);

	if (r < 0 && invocation->tables)
		return output_failure("--tables: %s", error.message);
	if (r < 0)
		output_message("warning: %s", error.message);
	*ret = TAKE(encoder);
	return EXIT_SUCCESS;
}

struct planner target_host_planner(const struct pmud_encoder *encoder)
{
	/*
	 * A model given with --cpu gets the same result on every host, even on one of that model.
	 */
	return (struct planner){ .encoder = encoder, .may_try = !encoder->offline };
}
