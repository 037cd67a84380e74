/* What about the host keeps sampling from being whole: finding it, and logging it. */
#pragma once

#include "daemon/sample/sampling.h"

/* Sets blindness. */
void troubles_check_cgroups(struct sampling *sampling);

/* Sets lack. A worker has fewer capabilities, so this is for the daemon to call. */
void troubles_check_capabilities(struct sampling *sampling);

void troubles_log(const struct sampling *sampling);
