#!/bin/sh
# The test gives the event and the chains of steps.
ln -s /dev/null /etc/pmud/profiles.d/default.conf
set_daemon CPUBudget=100%
start_pmud
for way in auto dwarf; do
	profile stacks "$way" '[Stacks]' "$(cat "$INPUTS/event")" Period=500009 "CallGraph=$way"
	pmuctl reload
	spawn_worker "$way"

	# The second time, the walker has every table.
	for chains in shallow "$way"; do
		# shellcheck disable=SC2046
		known-stack "$(cgroup_of "$way")" 20 $(cat "$INPUTS/$chains")
		record "$way-status" pmuctl --json status
		eventually sh -c 'pmuctl --json status | grep -q "\"pendingStacks\": *0"'
	done
	record "$way" pmuctl export folded "work-$way.service" -o -
done
