/* The counters for the timeline of an HTML page: the type Counters of lib/export/page/types.js. */
#pragma once

#include "cli/export/export-job.h"

/*
 * Writes those of the job's cgroups in the page's window, or null if there are none. A page is of
 * use without them, so a failure to get them only adds a note to the job. Fails only with -ENOMEM.
 */
int page_counters_write(struct export_job *job, const struct time_window *window,
                        struct buffer *out);
