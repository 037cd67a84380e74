/*
 * The handler of /debug/pprof/targets, in the format of Prometheus's HTTP service discovery, which
 * Alloy and Parca read too. It lists one target for each service that is sampled. A profile
 * includes descendants, so no target lies within another.
 */
#pragma once

#include "cli/serve/exporter.h"

/* profile_path is where this server has the profiles. */
void pprof_targets_serve(struct http_client *client, const struct exporter *exporter,
                         const char *profile_path);
