/* Every event name that an encoder knows, in the order in which it looks for them. */
#pragma once

#include "lib/event/encoder.h"
#include "lib/event/listing.h"

/* Bits, for the sources that are large. */
enum catalog_flags {
	CATALOG_UNCORE_TABLES = 1 << 0,
	CATALOG_TRACEPOINTS = 1 << 1,
};

/* A name comes once for each source and core PMU that has it. */
int catalog_walk(const struct pmud_encoder *encoder, uint32_t flags, struct listing *listing);
