#!/bin/sh
ln -sf /dev/null /etc/pmud/profiles.d/default.conf
set_daemon CPUBudget=100%
start_pmud
# For the verifier's messages, should it refuse a program.
pmuctl log-level debug
profile offcpu sleeps '[OffCPU]' Frequency=1999
pmuctl reload
spawn_worker sleeps

# Stacks may be cut until the tables are made, which is slow here.
known-sleeps "$(cgroup_of sleeps)" 200 >/dev/null
eventually sh -c 'pmuctl --json status | grep -q "\"pendingStacks\":0"'
record before pmuctl --json report offcpu work-sleeps.service

record status pmuctl --json status
record measured known-sleeps "$(cgroup_of sleeps)" 1500
record report pmuctl --json report offcpu work-sleeps.service
