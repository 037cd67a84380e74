#!/bin/sh
# The test gives the event and the chains of steps.
ln -sf /dev/null /etc/pmud/profiles.d/default.conf
set_daemon CPUBudget=100%
start_pmud
# For the verifier's messages, should it refuse the walker.
pmuctl log-level debug

# run_chains WAY FILE: on the last CPU.
run_chains() {
	# shellcheck disable=SC2046
	taskset -c $(($(nproc) - 1)) known-stack "$(cgroup_of "$1")" 8 $(cat "$INPUTS/$2")
	eventually sh -c 'pmuctl --json status | grep -q "\"pendingStacks\":0"'
}

for way in auto dwarf; do
	profile stacks "$way" '[Stacks]' "$(cat "$INPUTS/event")" Period=250007 "CallGraph=$way"
	pmuctl reload
	spawn_worker "$way"

	# After this the walker has every table, and keeps them while its events are reopened.
	run_chains "$way" first
	if [ "$(nproc)" = 2 ]; then
		set_online 1 0
		set_online 1 1
	fi
	pmuctl hold -- true
	run_chains "$way" "$way"

	record "$way-status" pmuctl --json status
	record "$way" pmuctl export folded "work-$way.service" -o -
done
