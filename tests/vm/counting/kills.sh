#!/bin/sh
write_profile kills loop r8:u,cpu-clock
systemctl start pmud
start_worker loop

for round in $(seq 20); do
	pid=$(main_pid)
	# Each piece of work outlasts the read, and the time for which the daemon is down.
	work loop 100 0 10 &
	sleep "0.0$((round % 5))"
	record_read "before-$round" loop
	kill -s KILL "$pid"
	wait
	record_read "after-$round" loop
done
record_unit unit
