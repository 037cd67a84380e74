#!/bin/sh
# A service reads 16 MiB of a disk at random. They are all cached, until memory.max leaves room for half.
insmod "$INPUTS/00.ko"
# A disk on which each read takes 1 ms.
insmod "$INPUTS/01.ko" irqmode=2 completion_nsec=1000000
eventually test -b /dev/nullb0
echo 0 >/sys/block/nullb0/queue/read_ahead_kb
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
echo +memory >/sys/fs/cgroup/system.slice/cgroup.subtree_control
set_daemon CPUBudget=100%
profile wait thrash '[Count]' 'Preset=wait' '[OffCPU]'
start_pmud
start_worker thrash
thrash=$(cgroup_of thrash)
files=/run/work/thrash
mkdir "$files"
ln -s /dev/nullb0 "$files/file"
waiting "$thrash" 1 thrash 1 200 "$files" >/dev/null &

snapshot() {
	record "pressure-$1" cat "$thrash/memory.pressure"
	record "blocked-$1" od -An -td8 "$files/blocked"
	record_read "read-$1" thrash
}

# The first reads of a file are no fault of memory's.
record cold pmuctl --json why work-thrash.service --for 500ms
sleep 8
echo 8M >"$thrash/memory.max"
sleep 2
snapshot before
record thrashing pmuctl --json why work-thrash.service --for 2s
snapshot after
