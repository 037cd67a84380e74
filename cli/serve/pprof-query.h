/* What a request to /debug/pprof/profile asks for, and who asks. */
#pragma once

#include "cli/common/time-window.h"
#include "cli/serve/http.h"
#include "cli/serve/pull-cursors.h"

#include <pmud/error.h>

struct pprof_query {
	/* These point into the request. event may be NULL. */
	const char *cgroup;
	const char *event;
	/* Given only with since or until. Otherwise the query is a pull, and ends at the present.
	 */
	struct time_window window;
	struct pull pull;
};

/* Fails with -EINVAL. */
int pprof_query_parse(const struct http_client *client, struct pprof_query *ret,
                      struct pmud_error *error);
