#include "daemon/api/live-profiles.h"

#include "daemon/base/log.h"
#include "daemon/daemon.h"

#include <inttypes.h>

struct live_profile {
	struct live_profiles *profiles;
	/* No file's profile begins with a dot. */
	char name[32];
};

static void live_profile_end(void *stream)
{
	_cleanup_free_ struct live_profile *live = stream;
	struct daemon *daemon = live->profiles->daemon;
	struct pmud_error error;

	live->profiles->count--;
	if (!daemon)
		return;
	configuration_remove_live(&daemon->configuration, live->name);
	if (daemon_apply(daemon, &error) < 0)
		log_error("cannot remove profile %s: %s", live->name, error.message);
}

static struct profile *parse(const struct daemon *daemon, const char *name, const char *text,
                             pid_t parent, struct diagnostics *diagnostics)
{
	_cleanup_(profile_unrefp) struct profile *profile =
		profile_parse_live(name, text, parent, daemon->encoder, diagnostics);

	if (!profile || profile->for_this_cpu)
		return TAKE(profile);
	diagnostics_add(diagnostics, SEVERITY_FATAL, 0,
	                "CPU= names other processors than this one");
	return NULL;
}

int live_profiles_add(struct live_profiles *profiles, struct connection *connection,
                      const char *text, bool children, struct diagnostics *diagnostics,
                      const char **ret_name)
{
	_cleanup_free_ struct live_profile *live = malloc(sizeof(*live));
	const pid_t peer = connection->access.peer.pid;
	struct daemon *daemon = profiles->daemon;
	struct pmud_error error;

	if (!live)
		return -ENOMEM;
	if (children && peer == 0) {
		diagnostics_add(diagnostics, SEVERITY_FATAL, 0,
		                "pmud cannot see the caller, which is outside its PID namespace");
		return -EINVAL;
	}
	live->profiles = profiles;
	snprintf(live->name, sizeof(live->name), ".live-%" PRIu64, ++profiles->last_number);

	_cleanup_(profile_unrefp) struct profile *profile =
		parse(daemon, live->name, text, children ? peer : 0, diagnostics);

	if (!profile)
		return -EINVAL;
	if (configuration_add_live(&daemon->configuration, profile) < 0)
		return -ENOMEM;

	log_with(LOG_INFO, &(struct log_fields){ .profile = live->name },
	         "PID %d installs profile %s", peer, live->name);
	*ret_name = live->name;
	profiles->count++;
	connection_begin_stream(connection, TAKE(live), live_profile_end);
	return daemon_apply(daemon, &error);
}
