#!/bin/sh
ln -sf /dev/null /etc/pmud/profiles.d/default.conf
set_daemon CPUBudget=100%
start_pmud
# For the verifier's messages, should it refuse a program.
pmuctl log-level debug
profile offcpu sleeps '[OffCPU]'
pmuctl reload
spawn_worker sleeps

record status pmuctl --json status
record measured known-sleeps "$(cgroup_of sleeps)" 5000
record report pmuctl --json report offcpu work-sleeps.service
