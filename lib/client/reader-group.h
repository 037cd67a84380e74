/* The group whose members may read everything from the daemon. The exporter runs in it. */
#pragma once

#include <errno.h>
#include <grp.h>

#define READER_GROUP_NAME "pmud"

enum {
	/* Debian reserves it and systemd leaves it unused, so only root can put a process in it. */
	READER_GROUP_FALLBACK_GID = 65520
};

/*
 * The GID of the group pmud. Where there is no such group, as when pmud runs from its build
 * directory, it is the fallback GID, so that the exporter has no need to stay root. Fails with
 * -ENOENT if another group has that GID.
 */
static inline int reader_group_find(gid_t *ret)
{
	errno = 0;

	const struct group *group = getgrnam(READER_GROUP_NAME);

	if (group) {
		*ret = group->gr_gid;
		return 0;
	}
	if (errno == 0 || errno == ENOENT)
		group = getgrgid(READER_GROUP_FALLBACK_GID);
	if (group)
		return -ENOENT;
	if (errno != 0 && errno != ENOENT)
		return -errno;
	*ret = READER_GROUP_FALLBACK_GID;
	return 0;
}
