#!/bin/sh
write_profile raw loop r8:u,r11:u,context-switches
echo 'Metric=ipc = "r8:u" / "r11:u"' >>/etc/pmud/profiles.d/raw.conf
systemctl start pmud
start_worker loop
work loop 20
record_read looped loop --profile raw
record status pmuctl --json status
record selftest pmuctl --json selftest
