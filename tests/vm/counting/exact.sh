#!/bin/sh
# Only user mode has a known count: the timer interrupts add to that of a plain r8.
write_profile exact loop 'r8:u,r11:u,armv8_pmuv3/inst_retired,name=alias/u,r8'
systemctl start pmud

start_worker loop
spawn_worker sibling
work loop 1000
record_read looped loop

work sibling 200
record_read after-sibling loop
record_read sibling sibling

work loop 500
systemctl stop work-loop
eventually reading_has loop '"gone": *true'
record_read stopped loop
