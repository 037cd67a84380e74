/* Receives an export from the daemon, by calling io.pmud.exports.Export. */
#pragma once

#include "cli/common/verb.h"
#include "lib/export/export.h"

/* Like export_write(), but the daemon makes the export from the cgroup's stored samples. */
int export_client_receive(const struct invocation *invocation, const char *cgroup,
                          const struct export_format *format, const struct export_options *options,
                          struct export_output *output, struct export_summary *ret,
                          struct pmud_error *error);
