#!/bin/sh
# Nothing else may write to the PMU.
echo 0 >/proc/sys/kernel/nmi_watchdog
# Its events are written each time that the worker runs, and not only when they open.
set_daemon Backend=kernel
start_pmud
spawn_worker loop

record claims xargs -a "$INPUTS/events" pmuctl --json encode
number=0
while read -r event; do
	write_profile form loop "$event"
	pmuctl reload
	registers >/dev/null
	work loop 1
	record "written-$number" registers
	number=$((number + 1))
done <"$INPUTS/events"
