/* One Profile of io.pmud.status. */
#pragma once

#include "daemon/daemon.h"

/* all has been refreshed. */
int status_write_profile(struct buffer *out, const struct profile_file *file,
                         const struct daemon *daemon, const struct selection *all);
