#!/bin/sh
# The part of library.sh that starts and stops things, for a guest without systemd. pmud runs as
# root, and services get the cgroups that systemd would give them.

# start_pmud [OPTION]...: returns when it answers.
start_pmud() {
	mkdir -p /run/pmud
	pmud "$@" 2>>/run/pmud.log &
	echo $! >/run/pmud.pid
	eventually test -S /run/pmud/io.pmud
	eventually pmuctl status >/dev/null
}

stop_pmud() {
	[ -f /run/pmud.pid ] || return 0
	kill "$(main_pid)" 2>/dev/null || true
	eventually has_ended "$(main_pid)"
	rm /run/pmud.pid
}

# has_ended PID: a process that is yet to be reaped has no program.
has_ended() {
	[ ! -e "/proc/$1/exe" ]
}

main_pid() {
	cat /run/pmud.pid
}

# start_service NAME COMMAND...: in the cgroup of work-NAME.service.
start_service() {
	mkdir "$(cgroup_of "$1")"
	run_in "$@" &
	eventually grep -q . "$(cgroup_of "$1")/cgroup.procs"
}

# stop_service NAME: ends its processes, and removes its cgroup.
stop_service() {
	echo 1 >"$(cgroup_of "$1")/cgroup.kill"
	eventually grep -q 'populated 0' "$(cgroup_of "$1")/cgroup.events"
	find "$(cgroup_of "$1")" -depth -type d -exec rmdir {} +
}

reset_services() {
	stop_pmud
	for cgroup in /sys/fs/cgroup/system.slice/work-*.service; do
		name=${cgroup##*/work-}
		[ ! -d "$cgroup" ] || stop_service "${name%.service}"
	done
}

# What pmud has logged since the last call.
print_log() {
	[ ! -f /run/pmud.log ] || cat /run/pmud.log
	: >/run/pmud.log
}
