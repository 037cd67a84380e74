/*
 * Explains to the user why a call of io.pmud.counters.Read or Watch gave no readings. The cause is
 * looked up in the daemon's status.
 */
#pragma once

#include "cli/common/invocation.h"

/* Prints one message to stderr. cgroup is the CGROUP argument, or NULL. */
void empty_result_explain(const struct invocation *invocation, const char *cgroup);
