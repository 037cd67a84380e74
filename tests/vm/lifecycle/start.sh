#!/bin/sh
record verify systemd-analyze verify --man=no pmud.service pmud.socket
record account grep ^pmud: /etc/passwd
record paranoid cat /proc/sys/kernel/perf_event_paranoid

systemctl start pmud
record_unit unit
record process-3 cat "/proc/$(main_pid)/status"
record status-3 pmuctl --json status
start_worker strict
work strict 500
record_read strict strict

systemd-run --quiet --scope --unit work-box sleep infinity &
eventually sh -c 'pmuctl --json read work-box.scope | grep -q cgroupId'
record everything pmuctl --json read

echo 2 >/proc/sys/kernel/perf_event_paranoid
# A restart would take over the hook and the events that were opened with CAP_SYS_ADMIN.
systemctl stop pmud
systemctl start pmud
record process-2 cat "/proc/$(main_pid)/status"
record status-2 pmuctl --json status
start_worker lenient
work lenient 500
record_read lenient lenient
