/* Calls io.pmud.exports.Export or io.pmud.history.Export, and writes what comes to an output. */
#pragma once

#include "cli/export/export-job.h"

/* The daemon's counterpart of export_write(). It fills in the job's summary. */
int export_client_receive(struct export_job *job, struct export_output *output,
                          struct pmud_error *error);
