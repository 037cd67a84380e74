#!/bin/sh
# Each worker runs on CPU 1 only, so a counter that stays frozen there shows.
write_profile hotplug '*' '{r8:u,r11:u},armv8_pmuv3/event=0x08,name=alone/u'

set_online 1 0
systemctl start pmud
start_worker late
set_online 1 1
sleep 1
work late 100 1
record_read late late

start_worker seen
work seen 100 1
set_online 1 0
record_read seen-offline seen
set_online 1 1
record_read seen-back seen
work seen 100 1
record_read seen-resumed seen

start_worker unseen
work unseen 100 1
signal_pmud STOP
eventually grep -q '^State:.T' "/proc/$(main_pid)/status"
set_online 1 0
set_online 1 1
signal_pmud CONT
record_read unseen-back unseen
work unseen 100 1
record_read unseen-resumed unseen

start_worker unnoticed
work unnoticed 100 1
signal_pmud STOP
eventually grep -q '^State:.T' "/proc/$(main_pid)/status"
set_online 1 0
set_online 1 1
work unnoticed 100 1
signal_pmud CONT
record_read unnoticed unnoticed
