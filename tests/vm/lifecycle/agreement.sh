#!/bin/sh
# A profile that names one cgroup, and has a hardware event of its own, gets the kernel back end.
write_profile wide '*' r8:u
write_profile narrow loop "$(copies 1)"
systemctl start pmud
record status pmuctl --json status
start_worker loop
work loop 500
record_read steady loop
work loop 500 0 100
record_read bursty loop
