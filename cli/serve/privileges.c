#include "cli/serve/privileges.h"

#include "lib/base/capability.h"
#include "lib/base/error.h"
#include "lib/client/reader-group.h"
#include "lib/client/varlink.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	CAPABILITY_COUNT = 32 * _LINUX_CAPABILITY_U32S_3,
};

static int become_nobody(const char *path, struct pmud_error *error)
{
	gid_t group = 0;
	const int r = reader_group_find(&group);

	if (r < 0)
		return error_set(
			error, r,
			"cannot find the group pmud, in which the exporter runs: %s; make it "
			"with 'groupadd --system pmud', and reload pmud",
			strerror(-r));

	/*
	 * Changing IDs disables core dumps. They are enabled again. Only a process with both of
	 * the new IDs can then trace this one, and that may read all from the daemon anyway.
	 */
	if (setgroups(0, NULL) < 0 || setresgid(group, group, group) < 0 ||
	    setresuid(UID_NOBODY, UID_NOBODY, UID_NOBODY) < 0 ||
	    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0)
		return error_set(error, error_errno(),
		                 "cannot become the user nobody: %m; start it as a member of the "
		                 "group pmud");

	/* A missing socket is not an error, since the daemon may start later. */
	if (access(path, W_OK) < 0 && errno == EACCES)
		return error_set(
			error, -EACCES,
			"the exporter does not stay root, and %.200s is closed to the user "
			"nobody in the group pmud; open the socket and its directories to "
			"that group",
			path);
	return 0;
}

int privileges_drop(const char *socket, struct pmud_error *error)
{
	int r = geteuid() == 0 ? become_nobody(varlink_socket_path(socket), error) : 0;

	if (r < 0)
		return r;
	for (uint32_t capability = 0; r >= 0 && capability < CAPABILITY_COUNT; capability++)
		if (capability_held(capability))
			r = capability_drop(capability);
	if (r >= 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		r = error_errno();
	return r < 0 ? error_set(error, r, "cannot give up privileges: %s", strerror(-r)) : 0;
}
