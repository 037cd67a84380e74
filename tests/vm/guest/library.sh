#!/bin/sh
# What a scenario can call. It runs under sh -eu: a command that may fail belongs in a record.

# record LABEL COMMAND...: hands the command's output and status to the tests.
record() (
	label=$1
	shift
	status=0
	"$@" >"/run/work/$label.out" 2>"/run/work/$label.err" || status=$?
	echo "@record $label $status"
	# Unlike sed, grep ends an unfinished last line.
	grep -a '' "/run/work/$label.out" | sed 's/^/@out /'
	grep -a '' "/run/work/$label.err" | sed 's/^/@err /'
)

# record_read LABEL WORKER [OPTION]...
record_read() (
	label=$1 unit=work-$2.service
	shift 2
	record "$label" pmuctl --json read "$unit" "$@"
)

# record_unit LABEL
record_unit() {
	record "$1" systemctl show pmud.service \
		--property ActiveState,MainPID,NRestarts,Result,WatchdogUSec
}

# write_profile NAME WORKER EVENTS [FOLDER]
write_profile() {
	printf '[Match]\nUnit=work-%s.service\n[Count]\nEvents=%s\n' "$2" "$3" \
		>"${4-/etc/pmud/profiles.d}/$1.conf"
}

# copies COUNT [MODIFIERS]: that many events e1, e2... that count the instructions of user mode.
# The shared back end would open identical events once, so they differ in a word that the PMU ignores.
copies() {
	seq "$1" | sed "s|.*|armv8_pmuv3/event=0x08,config2=&,name=e&/u${2-}|" | paste -sd,
}

# eventually COMMAND...: tries for ten seconds.
eventually() {
	for _ in $(seq 100); do
		"$@" && return
		sleep 0.1
	done
	echo "gave up waiting for: $*" >&2
	return 1
}

# reading_has WORKER TEXT
reading_has() {
	pmuctl --json read "work-$1.service" | grep -q "$2"
}

# spawn_worker NAME: the idle service work-NAME.service.
spawn_worker() {
	mkfifo "/run/work/$1.orders" "/run/work/$1.answers"
	systemd-run --quiet --unit "work-$1" --service-type exec \
		worker "/run/work/$1.orders" "/run/work/$1.answers"
}

# start_worker NAME: the same, once pmud counts it.
start_worker() {
	spawn_worker "$1"
	eventually reading_has "$1" cgroupId
}

# work WORKER MILLIONS [CPU [BURSTS]]: returns when the worker has retired that many instructions.
work() {
	echo "${3-0} $(($2 * 1000000)) ${4-1}" >"/run/work/$1.orders"
	read -r _ <"/run/work/$1.answers"
}

# record_full_group LABEL pinned|flexible WORKER MILLIONS [WRAPPER]...: how a group that needs every
# counter fares during that work.
record_full_group() (
	label=$1 kind=$2 order="work $3 $4"
	shift 4
	record "$label" "$@" full-group "$kind" sh -c ". ./library.sh; $order"
)

# set_service SETTING: until the scenario ends.
set_service() {
	mkdir -p /run/systemd/system/pmud.service.d
	printf '[Service]\n%s\n' "$1" >>/run/systemd/system/pmud.service.d/scenario.conf
	systemctl daemon-reload
}

# set_online CPU 0|1
set_online() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

main_pid() {
	systemctl show --value --property MainPID pmud.service
}

signal_pmud() {
	kill -s "$1" "$(main_pid)"
}
