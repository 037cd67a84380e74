#!/bin/sh
# holders_are COUNT
holders_are() {
	[ "$(pmuctl --json status | grep -o '"purpose"' | wc -l)" = "$1" ]
}

# begin_hold NAME: until end_hold NAME. $! is its pmuctl.
begin_hold() {
	mkfifo "/run/work/$1"
	pmuctl hold -- cat "/run/work/$1" &
	record "$1-pid" echo $!
}

end_hold() {
	: >"/run/work/$1"
}

# record_state LABEL: takes 50 million instructions.
record_state() {
	record "$1-status" pmuctl --json status
	record_full_group "$1-group" flexible loop 50
	record_read "$1" loop
}

write_profile hold loop '{r8:u,r11:u},cpu-clock'
systemctl start pmud
start_worker loop
work loop 200
record_full_group pinned pinned loop 100 pmuctl hold --
record_full_group flexible flexible loop 100 pmuctl hold --
eventually holders_are 0
work loop 200
record_read after-hold loop

begin_hold outer
outer=$!
eventually holders_are 1
begin_hold inner
eventually holders_are 2
record_state both
record status-text pmuctl status

systemctl restart pmud
record_state restarted
signal_pmud KILL
record_state killed

end_hold inner
eventually holders_are 1
record_state outer

# Its command lives on.
kill -s KILL "$outer"
eventually holders_are 0
work loop 200
record_read released loop
end_hold outer

begin_hold last
last=$!
eventually holders_are 1
signal_pmud STOP
end_hold last
wait "$last"
signal_pmud KILL
eventually holders_are 0
work loop 200
record_read ended-unseen loop

record_full_group unheld flexible loop 100
