#!/bin/sh
record controllers cat /proc/cgroups
write_profile legacy loop r8:u,page-faults
systemctl start pmud
start_worker loop
work loop 500
record_read looped loop
record status pmuctl --json status
record status-text pmuctl status
