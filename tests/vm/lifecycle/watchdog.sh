#!/bin/sh
has_restarted() {
	[ "$(systemctl show --value --property NRestarts pmud.service)" != 0 ]
}

set_service WatchdogSec=2
systemctl start pmud
record_unit started
sleep 10
record_unit later

signal_pmud STOP
eventually has_restarted
record status pmuctl --json status
