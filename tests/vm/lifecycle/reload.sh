#!/bin/sh
write_profile first loop r8:u
systemctl start pmud
start_worker loop
work loop 200
record_unit started

write_profile second loop r11:u
record reload systemctl reload pmud
work loop 200
record_read reloaded loop

echo 'Evnets=r11' >>/etc/pmud/profiles.d/first.conf
record broken-reload systemctl reload pmud
work loop 200
record_read broken loop
record broken-status pmuctl --json status
record_unit broken-unit
journalctl --sync
record journal journalctl --unit pmud.service --output json PMUD_PROFILE=first

write_profile first loop r8:u
write_profile third loop r8:u
signal_pmud HUP
eventually reading_has loop third
work loop 200
record_read hung-up loop
record_unit hung-up-unit
