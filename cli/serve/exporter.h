/*
 * The Prometheus exporter: a single-threaded HTTP server that answers each request by calling the
 * daemon. This file sets the server up and routes requests.
 */
#pragma once

#include "cli/common/verb.h"
#include "cli/serve/authorizer.h"

/* The state that all request handlers share. */
struct exporter {
	const struct invocation *invocation;
	struct event_base *base;
	struct authorizer authorizer;
	struct scraper *scraper;
	/* NULL without --pprof. */
	struct pprof_requests *pprof;
};

/* Serves until SIGTERM or SIGINT, and returns the exit status. */
int exporter_run(const struct invocation *invocation);
