/* Who a caller is, by the credentials that the kernel recorded when it connected. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In rising order. */
enum access_level {
	ACCESS_NONE,
	/* The group pmud. */
	ACCESS_READ,
	/* root, and the user that the daemon runs as, who could signal it anyway. */
	ACCESS_CONTROL,
};

/* The group that may read. */
struct access_group {
	bool exists;
	gid_t gid;
};

struct access_group access_group_find(void);

/* Whatever cannot be established counts against the caller. */
enum access_level access_level_of(int socket_fd, const struct access_group *group);
