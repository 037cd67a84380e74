/*
 * What a daemon that stops leaves in a saved file: the totals at its last tick. The
 * next one takes its first differences from them, so what is counted during a restart is recorded.
 */
#pragma once

#include "daemon/history/counter-recorder.h"

/* tick_ns is the end of the last tick (CLOCK_MONOTONIC). */
void counter_handover_save(const struct counter_recorder *counters, uint64_t tick_ns);

/*
 * Call it once counting has restored its totals. Returns the end of the last daemon's last tick if
 * counting has gone on since then. Otherwise it returns 0, and the time between is a gap.
 */
uint64_t counter_handover_restore(struct counter_recorder *counters);
