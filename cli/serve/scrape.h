/*
 * The handler of /metrics. Every scrape calls the daemon anew, and responds only after all replies
 * have arrived: either with every metric family, or with an error and no metrics. Only a few call
 * the daemon at once and the others wait, so memory does not grow with the number of clients.
 */
#pragma once

#include "cli/common/verb.h"
#include "cli/serve/http.h"

struct scraper;

/* Returns NULL if memory runs out. It must outlive the HTTP server. */
struct scraper *scraper_new(struct event_base *base, const struct invocation *invocation);
void scraper_free(struct scraper *scraper);

void scraper_serve(struct scraper *scraper, struct http_client *client);
