/* One Profile of io.pmud.status: its file, what its selectors match, and how its events fare. */
#pragma once

#include "configuration.h"
#include "count/counting.h"

/* all holds every series, freshly read. */
int status_write_profile(struct buffer *out, const struct profile_file *file,
                         const struct counting *counting, const struct selection *all);
