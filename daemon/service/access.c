#include "service/access.h"

#include "base/cleanup.h"

#include <grp.h>
#include <sys/socket.h>

struct access_group access_group_find(void)
{
	const struct group *entry = getgrnam("pmud");

	return entry ? (struct access_group){ true, entry->gr_gid } : (struct access_group){};
}

static bool has_supplementary_group(int socket_fd, gid_t gid)
{
	socklen_t size = 0;

	/* With no room, this only reports the size. */
	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0 || errno != ERANGE)
		return false;

	_cleanup_free_ gid_t *groups = malloc(size);

	if (!groups || getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return false;
	for (size_t i = 0; i < size / sizeof(gid_t); i++)
		if (groups[i] == gid)
			return true;
	return false;
}

enum access_level access_level_of(int socket_fd, const struct access_group *group)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return ACCESS_NONE;
	if (peer.uid == 0 || peer.uid == geteuid())
		return ACCESS_CONTROL;
	if (group->exists &&
	    (peer.gid == group->gid || has_supplementary_group(socket_fd, group->gid)))
		return ACCESS_READ;
	return ACCESS_NONE;
}
