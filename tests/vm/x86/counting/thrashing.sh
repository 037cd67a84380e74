#!/bin/sh
# A service reads 4 MiB of a disk at random, and then memory.max leaves room for half of that.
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
waiting "$thrash" 1 thrash 1 20 "$files" >/dev/null &

snapshot() {
	record "blocked-$1" od -An -td8 "$files/blocked"
	record "stat-$1" grep -E "workingset|pgmajfault" "$thrash/memory.stat"
	record_read "read-$1" thrash
	record "pressure-$1" cat "$thrash/memory.pressure"
}

# The first reads of a file are no fault of memory's.
record cold pmuctl --json why work-thrash.service --for 300ms
cached=$(sed -n 's/^file //p' "$thrash/memory.stat")
echo $(($(cat "$thrash/memory.current") - cached + (2 << 20))) >"$thrash/memory.max"
# Until it has filled that, and gone through it a few times.
sleep 3
snapshot before
record thrashing pmuctl --json why work-thrash.service --for 1s
snapshot after
