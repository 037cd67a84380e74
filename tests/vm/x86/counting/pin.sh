#!/bin/sh
# Skylake has four general counters here. Branches take three, pinned, so a second set would not fit.
events='r00c0:u,{r00c4:u,r00c5:u,r20c4:u}:D'
pins=/run/bpf/pmud

start() {
	start_pmud --backend shared --pin "$pins"
}

kill_pmud() {
	signal_pmud KILL
	eventually has_ended "$(main_pid)"
	rm /run/pmud/io.pmud
}

# record_free LABEL [WRAPPER]...: fails unless another tool can pin all four counters.
record_free() (
	label=$1
	shift
	record "$label" "$@" can-pin 4
)

echo 0 >/proc/sys/kernel/nmi_watchdog
mkdir /run/bpf
mount -t bpf bpf /run/bpf
write_profile pin loop "$events"
start
start_worker loop
work loop 10
record_read started loop

kill_pmud
work loop 10
record_free down
start
work loop 10
record_read killed loop

stop_pmud
work loop 10 1
start
record_read stopped loop

# The events are still the first daemon's.
record_free held pmuctl hold --
sleep 0.1
work loop 10
record_read after-hold loop

kill_pmud
start
write_profile pin loop "$events,page-faults"
pmuctl reload
sleep 2
record_read reloaded loop
work loop 10
record_read after-reload loop

pmuctl hold -- sh -c 'touch /run/work/holding; sleep 1' &
holder=$!
eventually test -e /run/work/holding
kill_pmud
start
wait "$holder"
record_read killed-in-hold loop
work loop 10
record_read after-killed-in-hold loop

kill_pmud
set_online 1 0
set_online 1 1
work loop 10 1
start
sleep 2
record_read hotplug loop
work loop 10 1
record_read after-hotplug loop

stop_pmud
rm -r "$pins"
sleep 0.5
record_free removed
umount /run/bpf
rmdir /run/bpf
