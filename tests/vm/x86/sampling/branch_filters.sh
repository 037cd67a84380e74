#!/bin/sh
# Each filter gets a cgroup of its own, so that no report holds another's samples.
start_pmud

number=0
while read -r filter; do
	number=$((number + 1))
	profile p "f$number" '[Branches]' "Filter=$filter" Period=100003
	record "check-$filter" pmuctl check /etc/pmud/profiles.d/p.conf
	mkdir "$(cgroup_of "f$number")"
	record "reload-$filter" pmuctl reload
	for cpu in 0 1; do
		run_on "$cpu" "f$number" branch-types 50000
	done
	record "report-$filter" pmuctl --json report branches "work-f$number.service" --limit 12
done <"$INPUTS/filters"

# A CPU has one filter, which these would share.
profile p refused '[Branches]' Filter=cond,in_tx Period=100003
profile q calls '[Branches]' Filter=call,no_tx,u Period=100003
profile r returns '[Branches]' Filter=any_ret,u Period=100003
mkdir "$(cgroup_of refused)" "$(cgroup_of calls)"
pmuctl reload
run_on 0 calls branch-types 50000
record shared pmuctl --json report branches work-calls.service
record shared-refused pmuctl --json report branches work-refused.service
