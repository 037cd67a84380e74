#!/bin/sh
# The part of library.sh that starts and stops things, for a guest with systemd.

start_pmud() {
	systemctl start pmud
}

stop_pmud() {
	systemctl stop pmud.socket pmud.service
}

main_pid() {
	systemctl show --value --property MainPID pmud.service
}

# start_service NAME COMMAND...: in the cgroup of work-NAME.service.
start_service() (
	unit=work-$1
	shift
	systemd-run --quiet --unit "$unit" --service-type exec "$@"
)

# stop_service NAME: ends its processes, and removes its cgroup.
stop_service() {
	systemctl stop "work-$1"
}

# set_service SETTING: of pmud.service, until the scenario ends.
set_service() {
	mkdir -p /run/systemd/system/pmud.service.d
	printf '[Service]\n%s\n' "$1" >>/run/systemd/system/pmud.service.d/scenario.conf
	systemctl daemon-reload
}

# record_unit LABEL
record_unit() {
	record "$1" systemctl show pmud.service \
		--property ActiveState,MainPID,NRestarts,Result,WatchdogUSec
}

reset_services() {
	systemctl stop pmud.socket pmud.service 'work-*'
	systemctl reset-failed
	if [ -d /run/systemd/system/pmud.service.d ]; then
		rm -r /run/systemd/system/pmud.service.d
		systemctl daemon-reload
	fi
}

# What pmud has logged since the last call.
print_log() {
	journalctl --sync
	journalctl --quiet --unit pmud.service --cursor-file /run/cursor --output cat
}
