#!/bin/sh
write_profile restart '*' '{r8:u,r11:u}'
set_service RestartSec=5
systemctl start pmud
start_worker loop
work loop 100
record_read started loop

# No read comes between this work and the restart, so the daemon must save it unasked.
work loop 100
systemctl restart pmud
work loop 100
record_read restarted loop

work loop 300 0 30 &
systemctl restart pmud
wait
record_read restarted-busy loop

start_worker ending
work ending 100
record_read ending-before ending
signal_pmud KILL
work ending 100
spawn_worker brief
work brief 200
systemctl stop work-brief work-ending
record_unit down
record_read brief brief
record_read ending ending

systemctl stop pmud
# The kernel frees a BPF map, and with it the events, some RCU grace periods after the last close.
sleep 0.1
record_full_group stopped flexible loop 50
systemctl start pmud
work loop 200
record_read anew loop
record_read ending-anew ending
