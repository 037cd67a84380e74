#!/bin/sh
# Anywhere else, this profile would get the kernel back end.
write_profile narrow loop r8:u
systemctl start pmud
record status pmuctl --json status
start_worker loop
work loop 500
record_read looped loop
