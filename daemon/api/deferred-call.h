/* A call whose handler runs only once the devices that it selects have been read. */
#pragma once

#include "daemon/api/read-query.h"

/*
 * Returns 1 if the call waits, and then leaves the query empty. Returns 0 if there is nothing to
 * wait for, and the caller must answer now. That costs nothing for a query that can select no
 * such device. A one-way call never waits.
 */
int deferred_call_start(const struct call *call, struct read_query *query, call_handler handler,
                        void *userdata);
