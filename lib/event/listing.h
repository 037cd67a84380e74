/* A walk over names. Each source offers its own, and the walker keeps what it wants of them. */
#pragma once

#include "lib/event/event.h"

/* The strings live only as long as the offer. */
struct listed {
	/* As Events= takes it. */
	const char *name;
	const char *pmu;
	enum event_source source;
	/* May be NULL. */
	const char *description;
	bool deprecated;
};

struct listing {
	int (*take)(struct listing *listing, const struct listed *listed);
	/* The first failure sticks, and nothing more is offered. */
	int failure;
};

static inline void listing_offer(struct listing *listing, const struct listed *listed)
{
	if (listing->failure >= 0)
		listing->failure = listing->take(listing, listed);
}
