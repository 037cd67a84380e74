#!/bin/sh
# The seventh counter takes only cycles, so this group has one member too many.
write_profile seven loop "{$(copies 7)}"
systemctl start pmud
start_worker loop
work loop 500
record_read looped loop
