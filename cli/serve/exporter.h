/* What every route is given. */
#pragma once

#include "cli/serve/authorizer.h"
#include "cli/serve/http.h"

#include <pmud/error.h>

struct exporter {
	struct event_base *base;
	/* NULL for the default. */
	const char *socket;
	bool cadvisor;
	bool pprof;
	struct authorizer authorizer;
	/* Why the last scrape failed, so that a daemon that stays down is logged once. */
	struct pmud_error trouble;
};

/* /metrics */
void scrape_start(struct http_client *client, struct exporter *exporter);

/* /debug/pprof/profile */
void pprof_request_start(struct http_client *client, struct exporter *exporter);
