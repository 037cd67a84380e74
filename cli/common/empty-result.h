/* Tells the user why a Read or a Watch gave no readings, from the daemon's status. */
#pragma once

#include "cli/common/invocation.h"

/* Prints one message to stderr. cgroup is the CGROUP argument, or NULL. */
void empty_result_explain(const struct invocation *invocation, const char *cgroup);
