#!/bin/sh
has_restarted() {
	[ "$(systemctl show --value --property NRestarts pmud.service)" != 0 ]
}

mkdir /run/systemd/system/pmud.service.d
printf '[Service]\nWatchdogSec=2\n' >/run/systemd/system/pmud.service.d/watchdog.conf
systemctl daemon-reload
systemctl start pmud
record_unit started
sleep 10
record_unit later

signal_pmud STOP
eventually has_restarted
record status pmuctl --json status
