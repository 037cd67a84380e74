/* The handlers that make reports and exports. They block, and so may run only in a worker. */
#pragma once

#include "daemon/varlink/call.h"

/* For io.pmud.reports. The name of the method says which kind of sample the report is of. */
int sample_worker_report(const struct call *call, void *samples);

/* For io.pmud.exports.Export, whose parameters have been checked. */
int sample_worker_export(const struct call *call, void *samples);
