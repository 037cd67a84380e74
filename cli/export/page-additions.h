/*
 * `export html`: makes the page of the samples, and adds what comes from elsewhere: the counters of
 * the same time, and the earlier side of a comparison. lib/export/page/types.js describes them.
 */
#pragma once

#include "cli/export/export-job.h"

/* There is one job, or two to compare. The page is that of the last. */
int page_write_with_additions(struct export_job *jobs, size_t n_jobs, struct export_output *output,
                              struct pmud_error *error);
