#!/bin/sh
# Skylake has four general counters for each thread. The NMI watchdog has the fixed one for cycles.
set_daemon Backend=kernel
start_pmud

# begin LABEL LINE...: a profile p for a new worker of that name.
begin() {
	profile p "$@"
	record "$1-reload" pmuctl reload
	start_worker "$1"
}

# observe LABEL: what pmud said would happen, and what does.
observe() {
	work "$1" 100 0
	record "$1-status" pmuctl --json status
	record_read "$1" "$1"
	stop_service "$1"
}

begin room '[Count]' Events=r1,r2 '[Memory]'
observe room

begin samplers '[Count]' Events=r1,r2 '[Memory]' '[Stacks]'
record samplers-check pmuctl --json check /etc/pmud/profiles.d/p.conf
observe samplers

profile q overlap '[Count]' Events=r4,r5
begin overlap '[Count]' Events=r1,r2,r3
observe overlap
begin apart '[Count]' Events=r1,r2,r3
observe apart

profile q pinned '[Count]' 'Events={r4,r5,r6,r7}:D'
begin pinned '[Count]' Events=r1
observe pinned
rm /etc/pmud/profiles.d/q.conf

# Each group fills the PMU, and the cgroup runs for too short a time for all to be scheduled.
groups=$(seq 17 46 | sed 's/.*/{r1&,r2&,r3&,r4&}/' | paste -sd,)
begin crowded '[Count]' "Events=$groups"
work crowded 0 0
record_read crowded crowded
stop_service crowded

pin-counters 1 sleep 1000 &
pinner=$!
eventually grep -q sleep "/proc/$pinner/comm"
begin foreign '[Count]' 'Events={r1,r2,r3,r4}'
observe foreign
begin weak '[Count]' 'Events={r1,r2,r3,r4}:W,{r5,r6}:W'
observe weak
kill "$pinner"
