#!/bin/sh
# See ../tables.py.
[ -d "$INPUTS/tables" ] || {
	echo "Intel's tables are not in ../shared/data/perfmon" >&2
	exit 1
}

# Nothing else may write to the PMU.
echo 0 >/proc/sys/kernel/nmi_watchdog
# Its events are written each time that the worker runs, and not only when they open.
set_daemon Backend=kernel
set_daemon "Tables=$INPUTS/tables"
start_pmud
spawn_worker loop

# all_have_run CPU: after some more work there.
all_have_run() {
	work loop 90 "$1"
	! reading_has loop '"runningNs":0,'
}

# encode takes at most 256 events, and each call prints one line.
cat "$INPUTS"/batches/* | record claims xargs -n 256 pmuctl --json encode --tables "$INPUTS/tables"

for batch in "$INPUTS"/batches/*; do
	label=${batch##*/}
	write_profile batch loop "$(paste -sd, "$batch")"
	pmuctl reload
	# The reload has tried the events out, and this is about counting them.
	registers >/dev/null
	eventually all_have_run "${label%-*}"
	record_read "read-$label" loop
	record "written-$label" registers
done
