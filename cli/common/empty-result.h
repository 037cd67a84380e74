/*
 * Explains to the user why a call of io.pmud.counters.Read or Watch gave no readings. The cause is
 * looked up in the daemon's status.
 */
#pragma once

#include "cli/common/invocation.h"

/* Prints one message to stderr. cgroup is the CGROUP argument, or NULL. */
void empty_result_explain(const struct invocation *invocation, const char *cgroup);

/* Asks the daemon whether this caller may read nothing at all. It reveals no name. */
bool empty_result_is_for_lack_of_access(const struct invocation *invocation);

/* Says so if that is the cause, and returns whether it is. With --json nothing else is explained.
 */
bool empty_result_explain_access(const struct invocation *invocation);
