/* The table of read and watch: a row for each counter and metric, and the reasons beneath it. */
#pragma once

#include "cli/common/verb.h"

#include <pmud/client.h>

/* Returns the exit status. An interval's table has a column of rates. */
int readings_print(const struct pmud_snapshot *snapshot);

/* The same for one profile, which it does not name. Nor does it name the place, unless asked. */
int readings_print_alone(const struct pmud_snapshot *snapshot, bool with_place);

/* The snapshot as one line of JSON. Returns the exit status. */
int readings_print_json(const struct pmud_snapshot *snapshot);

/* Says on stderr why an answer has no readings. */
void readings_explain_none(const struct invocation *invocation, const char *cgroup);

struct time_of_day {
	char text[32];
};

/* HH:MM:SS in the local zone. */
struct time_of_day readings_time_of_day(int64_t realtime_ns);

/* Returns the exit status, having said what is wrong with the CGROUP argument, if anything is. */
int readings_cgroup_argument(const struct invocation *invocation, const char **ret);
