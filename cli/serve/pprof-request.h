/*
 * The handler of /debug/pprof/profile. Go's own handler samples for the given number of seconds and
 * then responds. pmud already has the samples of the seconds just past, so it responds at once.
 *
 * A scraper's profile begins where its last one ended. That point moves only when a profile has
 * been sent, so the samples of a pull that failed are in the next.
 */
#pragma once

#include "cli/serve/http.h"

struct pprof_requests;

/* Returns NULL if memory runs out. It must outlive the HTTP server. */
struct pprof_requests *pprof_requests_new(struct event_base *base, const char *socket);
void pprof_requests_free(struct pprof_requests *requests);

void pprof_requests_serve(struct pprof_requests *requests, struct http_client *client);
