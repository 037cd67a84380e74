/*
 * The upkeep of counters in a store. The daemon's chunks of one tick have level 0. They are merged
 * into chunks of level 1, which keep every tick and take much less room. Only when room is short
 * are old ticks summed to longer ones, at levels 2 and 3: ten seconds to a minute, and then to ten.
 */
#pragma once

#include "lib/history/kinds.h"

extern const struct history_kind_ops counter_kind_ops;
