/* Fills in locations from a source's stored names, for the symbolizer. */
#pragma once

#include "lib/sample/stored-names.h"
#include "lib/symbol/symbolizer.h"

/*
 * Sets the location's address and symbol, if it has one, and what else is asked for. The symbols go
 * into the set. Fails only with -ENOMEM.
 */
int location_from_stored(struct location *location, const struct stored_location *stored,
                         struct symbol_set *symbols, bool with_inlines, bool with_srclines);
