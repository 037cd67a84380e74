#!/bin/sh
slice=/sys/fs/cgroup/read
mkdir "$slice"
printf '%s\n' '[Match]' 'CGroup=/read/*' '[Count]' Events=cpu-clock,page-faults,run-delay \
	'Events={cycles,instructions}' >/etc/pmud/profiles.d/read.conf
ln -s /dev/null /etc/pmud/profiles.d/default.conf

# time_reload LABEL: systemd's CPU time before and after it reloads.
time_reload() {
	sleep 2
	record "$1" sh -c 'cat /proc/1/schedstat; systemctl daemon-reload; cat /proc/1/schedstat'
}

time_reload without
start_pmud
time_reload with

# time_reads LABEL [CGROUP]: the daemon's CPU time before each of some Reads, and after the last.
time_reads() {
	schedstat=/proc/$(main_pid)/schedstat
	for _ in $(seq 9); do
		cat "$schedstat"
		pmuctl --json read ${2+"$2"} >/dev/null
	done >/run/work/times
	record "$1" cat /run/work/times "$schedstat"
}

directories=$(seq 50 | sed "s|^|$slice/|")
# shellcheck disable=SC2086
mkdir $directories
# shellcheck disable=SC2086
hop 4 4 16 0 $directories
time_reads one /read/1
time_reads all
rm /etc/pmud/profiles.d/read.conf
pmuctl reload
