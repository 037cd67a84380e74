#!/bin/sh
# A cgroup that never yields has a quota, on itself or on its parent. A neighbour shares its CPU.
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
echo +cpu >/sys/fs/cgroup/system.slice/cgroup.subtree_control
profile wait '*' '[Count]' 'Preset=wait'
start_pmud
start_worker limited
start_worker neighbour
limited=$(cgroup_of limited)

echo '0 200000000000 2000000' >/run/work/neighbour.commands
echo '4000 40000' >"$limited/cpu.max"
echo '0 1000000000000 1' >/run/work/limited.commands
while read -r quota; do
	echo "$quota 40000" >"$limited/cpu.max"
	record "why-$quota" pmuctl --json why work-limited.service --for 400ms
done <"$INPUTS/quotas"

# Frozen, so that the kernel's figures stand still.
echo 1 >"$limited/cgroup.freeze"
eventually grep -q 'frozen 1' "$limited/cgroup.events"
sleep 0.1
record_read totals limited
record cpu.stat cat "$limited/cpu.stat"
record schedstat cat "/proc/$(cat "$limited/cgroup.procs")/schedstat"
echo 0 >"$limited/cgroup.freeze"

echo max >"$limited/cpu.max"
echo '6000 40000' >/sys/fs/cgroup/system.slice/cpu.max
record ancestor pmuctl --json why work-limited.service --for 400ms
echo max >/sys/fs/cgroup/system.slice/cpu.max

stop_service neighbour
start_worker hog
echo '0 1000000000000 1' >/run/work/hog.commands
record hog pmuctl --json why work-limited.service --for 200ms
stop_service hog
stop_service limited

for kind in mutex semaphore flock pool; do
	start_worker "$kind"
	mkdir "/run/work/$kind"
	waiting "$(cgroup_of "$kind")" 1 "$kind" 4 5000 "/run/work/$kind" >/dev/null &
	sleep 0.1
	record "$kind" pmuctl --json why "work-$kind.service" --for 300ms
	stop_service "$kind"
done
