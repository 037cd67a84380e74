/* The table of read and watch: a row for each counter and metric, and the reasons beneath it. */
#pragma once

#include "verb.h"

#include <pmud/client.h>

/* Returns the exit status. An interval's table has a column of rates. */
int readings_print(const struct pmud_snapshot *snapshot);

/* Returns the exit status, having said what is wrong with the CGROUP argument, if anything is. */
int readings_cgroup_argument(const struct invocation *invocation, const char **ret);
