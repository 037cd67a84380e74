#!/bin/sh
echo 0 >/proc/sys/kernel/nmi_watchdog
a=$(cgroup_of a) b=$(cgroup_of b)
mkdir "$a" "$b"
chmod +x "$INPUTS"/*

# with_perf LABEL PROGRAM EVENTS [OPTION]
with_perf() {
	record "$1" "$INPUTS/ld-linux-x86-64.so.2" --library-path "$INPUTS" "$INPUTS/$2" stat -a \
		-e "$3" ${4+"$4"} --for-each-cgroup "${a#/sys/fs/cgroup/},${b#/sys/fs/cgroup/}" \
		switches "$a" "$b"
}

# compare NAME PROFILE-LINE EVENTS
compare() {
	profile p '*' '[Count]' "$2"
	start_pmud --backend shared
	record "$1-pmud" switches "$a" "$b"
	record_read "$1-read" a
	stop_pmud
	with_perf "$1-perf" perf "$3"
	[ ! -f "$INPUTS/perf-bpf" ] || with_perf "$1-perf-bpf" perf-bpf "$3" --bpf-counters
}

fields=topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound
compare topdown Preset=topdown "{slots,$fields,cpu/event=0xad,umask=0x10/}"
compare ipc 'Events={cycles,instructions}' '{cycles,instructions}'
