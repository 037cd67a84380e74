/* Lists every event name that an encoder knows, in the order in which it searches their sources. */
#pragma once

#include "lib/event/catalog-visitor.h"
#include "lib/event/encoder.h"

/* The large sources are walked only if their bit is given. */
enum catalog_flags {
	CATALOG_UNCORE_TABLES = 1 << 0,
	CATALOG_TRACEPOINTS = 1 << 1,
};

/* A name comes once for each source and core PMU that has it. */
int catalog_walk(const struct pmud_encoder *encoder, uint32_t flags,
                 struct catalog_visitor *visitor);
