#!/bin/sh
# Only user mode has a known count. Core 2 has too few counters to spare one for the watchdog.
echo 0 >/proc/sys/kernel/nmi_watchdog
profile exact loop '[Count]' "Events=$(cat "$INPUTS/events")"
start_pmud

start_worker loop
spawn_worker sibling
work loop 60 0
work sibling 30 0
work loop 40 1
record_read looped loop
