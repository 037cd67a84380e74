#!/bin/sh
# What a scenario can call. It runs under sh -eu: a command that may fail belongs in a record.

has_systemd() {
	[ -d /run/systemd/system ]
}

if has_systemd; then
	# shellcheck source=tests/vm/guest/with-systemd.sh
	. /opt/vm/with-systemd.sh
else
	# shellcheck source=tests/vm/guest/without-systemd.sh
	. /opt/vm/without-systemd.sh
fi

# record LABEL COMMAND...: hands the command's output and status to the tests.
record() (
	label=$1
	shift
	status=0
	"$@" >"/run/work/$label.out" 2>"/run/work/$label.err" || status=$?
	echo "@record $label $status"
	# Unlike sed, grep ends an unfinished last line.
	[ ! -s "/run/work/$label.out" ] || grep -a '' "/run/work/$label.out" | sed 's/^/@out /'
	[ ! -s "/run/work/$label.err" ] || grep -a '' "/run/work/$label.err" | sed 's/^/@err /'
)

# record_read LABEL WORKER [OPTION]...
record_read() (
	label=$1 unit=work-$2.service
	shift 2
	record "$label" pmuctl --json read "$unit" "$@"
)

# set_daemon SETTING: a line of pmud.conf.
set_daemon() {
	[ -f /etc/pmud/pmud.conf ] || echo '[Daemon]' >/etc/pmud/pmud.conf
	echo "$1" >>/etc/pmud/pmud.conf
}

# profile NAME WORKER LINE...: a profile for that worker, with those lines after its [Match].
profile() (
	name=$1 unit=work-$2.service
	shift 2
	printf '%s\n' '[Match]' "Unit=$unit" "$@" >"/etc/pmud/profiles.d/$name.conf"
)

# write_profile NAME WORKER EVENTS [DIRECTORY]
write_profile() {
	printf '[Match]\nUnit=work-%s.service\n[Count]\nEvents=%s\n' "$2" "$3" \
		>"${4-/etc/pmud/profiles.d}/$1.conf"
}

# copies COUNT [MODIFIERS]: that many events e1, e2... that count the instructions of user mode.
# The shared back end would open identical events once, so they differ in a word that the PMU ignores.
copies() {
	seq "$1" | sed "s|.*|armv8_pmuv3/event=0x08,config2=&,name=e&/u${2-}|" | paste -sd,
}

# eventually COMMAND...: tries for at least a minute.
eventually() {
	"$@" && return
	for _ in $(seq 600); do
		sleep 0.1
		"$@" && return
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
	mkfifo "/run/work/$1.commands" "/run/work/$1.answers"
	start_service "$1" worker "/run/work/$1.commands" "/run/work/$1.answers"
}

# start_worker NAME: the same, once pmud counts it.
start_worker() {
	spawn_worker "$1"
	eventually reading_has "$1" cgroupId
}

# work WORKER MILLIONS [CPU [BURSTS]]: returns when the worker has retired that many instructions.
work() {
	echo "${3-0} $(($2 * 1000000)) ${4-1}" >"/run/work/$1.commands"
	read -r _ <"/run/work/$1.answers"
}

# cgroup_of WORKER
cgroup_of() {
	echo "/sys/fs/cgroup/system.slice/work-$1.service"
}

# run_in WORKER COMMAND...: runs the command in that worker's cgroup.
run_in() (
	echo 0 >"$(cgroup_of "$1")/cgroup.procs"
	shift
	exec "$@"
)

# run_on CPU WORKER COMMAND...: the same, and on that CPU from before it joins the cgroup.
run_on() (
	cpu=$1
	shift
	# The inner shell expands $@.
	# shellcheck disable=SC2016
	exec taskset -c "$cpu" sh -c '. /opt/vm/library.sh; run_in "$@"' run_on "$@"
)

# record_full_group LABEL pinned|flexible WORKER MILLIONS [WRAPPER]...: how a group that needs every
# counter fares during that work.
record_full_group() (
	label=$1 kind=$2 command="work $3 $4"
	shift 4
	record "$label" "$@" full-group "$kind" sh -c ". ./library.sh; $command"
)

# set_online CPU 0|1
set_online() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

signal_pmud() {
	kill -s "$1" "$(main_pid)"
}
