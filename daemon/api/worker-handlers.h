/* The handlers that make reports and exports. They block, and so may run only in a worker. */
#pragma once

#include "daemon/varlink/call.h"

/* For io.pmud.reports. The name of the method says which kind of sample the report is of. */
int report_worker_run(const struct call *call, void *sampling);

/* For io.pmud.exports.Export, whose parameters have been checked. */
int export_worker_run(const struct call *call, void *sampling);
