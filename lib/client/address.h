/* The address of the daemon's socket, for the daemon and for its clients. */
#pragma once

#include "lib/base/error.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define VARLINK_DEFAULT_SOCKET "/run/pmud/io.pmud"

static inline int varlink_address(const char *path, struct sockaddr_un *ret,
                                  struct pmud_error *error)
{
	const size_t length = strlen(path);

	*ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (length == 0 || length >= sizeof(ret->sun_path))
		return error_set(error, -ENAMETOOLONG,
		                 "a socket's path has 1 to %zu bytes, and '%.200s' has %zu",
		                 sizeof(ret->sun_path) - 1, path, length);
	memcpy(ret->sun_path, path, length);
	return 0;
}
