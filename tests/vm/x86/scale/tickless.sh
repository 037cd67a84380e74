#!/bin/sh
# record_spin LABEL: the timer's, the PMU's and other CPUs' interrupts, while the last CPU spins.
record_spin() {
	start_service spin taskset -c 63 sh -c 'while :; do :; done'
	sleep 0.2
	record "$1-before" grep -E 'LOC:|CAL:|PMI:|IWI:' /proc/interrupts
	sleep 1.3
	record "$1-after" grep -E 'LOC:|CAL:|PMI:|IWI:' /proc/interrupts
}

set_daemon RecordInterval=1s
# The kernel interrupts every CPU when it takes the last scenario's hooks out of its code.
sleep 2
record_spin without
stop_service spin
start_pmud
record_spin with
record status pmuctl status
