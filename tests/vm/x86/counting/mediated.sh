#!/bin/sh
# These kernels have no mediated PMU, so the module's parameter is a file of the scenario's.
mount -t tmpfs none /sys/module
mkdir -p /sys/module/kvm_intel/parameters
mediate() {
	echo "$1" >/sys/module/new
	mv /sys/module/new /sys/module/kvm_intel/parameters/enable_mediated_pmu
}
leaves_out_guests() {
	pmuctl status | grep -q 'leave out what guests run'
}

mediate N
profile mediated loop '[Count]' Events=instructions:u,r1234:u
start_pmud
start_worker loop
work loop 30 0

mediate Y
eventually leaves_out_guests
work loop 20 1
record_read looped loop
umount /sys/module
