#!/bin/sh
# Twelve events are multiplexed on six counters.
write_profile twelve '*' "$(copies 12)"
systemctl start pmud

start_worker steady
work steady 1000
record_read steady steady

start_worker unread
work unread 1000 0 200
record_read unread unread

start_worker watched
record totals fast-reader work-watched.service /run/work/enough &
work watched 1000 0 200
touch /run/work/enough
wait
record_read watched watched
