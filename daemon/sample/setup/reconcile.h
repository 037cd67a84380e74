/*
 * Which sampler serves which order of the menu. Nothing is opened or closed here: between the two
 * steps the caller drains and closes the outlets of the samplers that are to go.
 */
#pragma once

#include "daemon/sample/sampling.h"

/* Pairs the orders with the samplers that serve them already, and takes the others' recipes away.
 */
void lineup_match(struct sampling *sampling);

/* Ends those others, gives each order a sampler with its recipe, and works out the coverage. */
void lineup_fill(struct sampling *sampling);

/* Ends every sampler. */
void lineup_clear(struct sampling *sampling);
