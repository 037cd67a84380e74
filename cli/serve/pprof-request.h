/*
 * The handler of /debug/pprof/profile. Go's own handler samples for the given number of seconds and
 * then responds. pmud already has the samples of the seconds just past, so it responds at once.
 */
#pragma once

#include "cli/serve/exporter.h"

void pprof_request_start(struct http_client *client, const struct exporter *exporter);
