/* A call whose handler is run only once the RDMA ports that it asks about have been read. */
#pragma once

#include "daemon/api/query.h"

/*
 * query is NULL for every port, and is left empty if the call has to wait. Returns 1 if it does, or
 * 0 if the caller is to answer it now. The handler gets the daemon.
 */
int deferred_call_start(const struct call *call, struct daemon *daemon, struct query *query,
                        int (*handler)(const struct call *call, void *userdata));
