#!/bin/sh
slice=/sys/fs/cgroup/many
mkdir "$slice"
echo 0 >/proc/sys/kernel/nmi_watchdog
ln -s /dev/null /etc/pmud/profiles.d/default.conf
set_daemon RecordInterval=1s
# A small map, since the daemon's copy of it comes and goes, and blurs the measure of memory.
set_daemon KernelMemoryMax=6M

# write_many LINE...
write_many() {
	printf '%s\n' '[Match]' CGroup=/ 'CGroup=/many/*' '[Count]' "$@" >/etc/pmud/profiles.d/many.conf
}

# visit FIRST LAST: makes those cgroups, and runs in each on every CPU.
visit() {
	for first in $(seq "$1" 50 "$2"); do
		directories=$(seq "$first" $((first + 49)) | sed "s|^|$slice/|")
		# shellcheck disable=SC2086
		mkdir $directories
		# shellcheck disable=SC2086
		hop 64 64 16 0 $directories
		sleep 1.5
	done
}

# record_calls LABEL: how often each CPU has been interrupted to run a function.
record_calls() {
	record "$1" grep CAL: /proc/interrupts
}

write_many Events=cpu-clock,context-switches,page-faults,run-delay 'Events={cycles,instructions}'
start_pmud
record stored systemctl show pmud --property NFileDescriptorStore

mkdir "$slice/spin"
sh -c "echo 0 >$slice/spin/cgroup.procs; exec taskset -c 63 sh -c 'while :; do :; done'" &
sleep 0.2
record_calls spinning
sleep 1.3
record_calls spun
record spin pmuctl --json read /many/spin
record history pmuctl --json history /many/spin --since 1min
kill $!

sleep 0.1
record_calls idle
for _ in $(seq 10); do
	pmuctl --json read >/dev/null
done
record_calls read

set_daemon Retention=0
pmuctl reload
visit 1 150
record memory-before grep RssAnon "/proc/$(main_pid)/status"
visit 151 650
record memory-after grep RssAnon "/proc/$(main_pid)/status"

record before-kill pmuctl --json read /many/200 --per-cpu
signal_pmud KILL
record after-kill pmuctl --json read /many/200 --per-cpu
record status pmuctl --json status

# Three groups that each need all the general counters.
seq 650 | sed "s|^|$slice/|" | xargs rmdir
groups=$(for group in 1 2 3; do
	echo "Events={$(seq 6 | sed "s|.*|cpu/event=0xc0,config1=$group&,name=e$group&/u|" | paste -sd,)}"
done)
write_many "$groups" 'Metric=ratio = e11 / e12'
pmuctl reload
record stored-more systemctl show pmud --property NFileDescriptorStore
mkdir "$slice/light"
# The guest's CPUs share one clock, so the clean-up on the others would lengthen the first bursts.
sleep 2
hop 63 1300 100000 7300 "$slice/light"
record light pmuctl --json read /many/light
rm /etc/pmud/profiles.d/many.conf
pmuctl reload
