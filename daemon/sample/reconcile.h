/*
 * Brings the set of samplers into line with the configuration, and keeps those that are still
 * wanted. No event is opened here. Between the two steps, the caller drains and closes the events
 * of the samplers that are to go.
 */
#pragma once

#include "daemon/sample/sampling.h"

/*
 * Step one: pairs each specification with the running sampler of the same events, if there is one,
 * and returns the mask of those samplers. The other samplers are left with no events to sample.
 */
uint32_t reconcile_match(struct sampling *sampling);

/*
 * Step two: frees the samplers that are not in kept, gives every specification a sampler, and
 * computes the coverage.
 */
void reconcile_apply(struct sampling *sampling, uint32_t kept);
