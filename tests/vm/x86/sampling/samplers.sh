#!/bin/sh
start_pmud

# sample LABEL REPORT LINE...: the workload on both CPUs, in a new cgroup that has that profile.
sample() {
	label=$1 report=$2
	shift 2
	profile p "$label" "$@"
	mkdir "$(cgroup_of "$label")"
	registers >/dev/null
	record "$label-reload" pmuctl reload
	for cpu in 0 1; do
		run_on "$cpu" "$label" calls 20000
	done
	record "$label-written" registers
	record "$label-status" pmuctl --json status
	record "$label" pmuctl --json report "$report" "work-$label.service"
}

profile q other '[Memory]' MinLatency=4 Period=5003
sample memory memory '[Memory]' MinLatency=100 Period=100003
rm /etc/pmud/profiles.d/q.conf
sample no-address memory '[Memory]' Event=cycles
sample stacks stacks '[Stacks]' Event=cycles:u Period=100003
sample raw stacks '[Stacks]' Event=r00c0:u Period=100003
sample lbr stacks '[Stacks]' Event=cycles:u CallGraph=lbr Period=100003
sample both stacks '[Stacks]' Event=cycles:u CallGraph=lbr Period=100003 '[Branches]'

cat >/run/work/in-hold <<'END'
. /opt/vm/library.sh
registers >/dev/null
pmuctl reload
run_on 0 both calls 20000
record held-written registers
record held-status pmuctl --json status
END
pmuctl hold -- sh /run/work/in-hold
run_on 0 both calls 20000
record resumed-status pmuctl --json status
record resumed pmuctl --json report stacks work-both.service
