#!/bin/sh
# A service with a planted bottleneck, which another profile counts all along. A second service does
# a known amount of work on the same CPU meanwhile.

# The emulated CPUs take turns on one clock. While the second ran, time would pass on the first with
# no instructions in it, and an estimate is scaled by time.
taskset -p 1 $$ >/dev/null

[ ! -d "$INPUTS/perfmon" ] || set_daemon "Tables=$INPUTS/perfmon"
set_daemon "Backend=$(cat "$INPUTS/backend")"
printf '%s\n' '[Match]' 'Unit=work-*.service' '[Count]' 'Events=instructions:u,cycles' \
	>/etc/pmud/profiles.d/other.conf
start_pmud

start_worker slow
start_worker beside
record idle pmuctl topdown work-beside.service --for 100ms

# The rates are words of their own.
# shellcheck disable=SC2046
run_on 0 slow bottleneck $(cat "$INPUTS/rates") >/run/work/instructions &
planter=$!
work beside 100 0 100 &
worker=$!
record found pmuctl --json topdown work-slow.service --for 2s
wait "$worker"
record text pmuctl topdown work-slow.service --for 500ms --level 2

kill "$(pidof bottleneck)"
wait "$planter"
record instructions cat /run/work/instructions
record_read slow slow
record_read beside beside
record status pmuctl --json status
