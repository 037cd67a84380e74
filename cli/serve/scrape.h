/*
 * The handler of /metrics. Every scrape calls the daemon anew, and responds only after all replies
 * have arrived: either with every metric family, or with an error and no metrics.
 */
#pragma once

#include "cli/serve/exporter.h"

void scrape_start(struct http_client *client, struct exporter *exporter);
