#!/bin/sh
# run_work NAME COMMAND...: as another user, to its end.
run_work() (
	unit=work-$1
	shift
	systemd-run --quiet --unit "$unit" --service-type oneshot --uid stranger sampled "$@"
)

ln -s /dev/null /etc/pmud/profiles.d/default.conf
cat >/etc/pmud/profiles.d/sampled.conf <<-PROFILE
	[Match]
	Unit=work-*.service
	[Stacks]
	Event=r11
	Period=1000000
	[Memory]
	Period=1
	[Branches]
PROFILE

# It is older than pmud, and its binary was only ever in a private /tmp.
mkfifo -m 666 /run/work/commands /run/work/answers
exec 3<>/run/work/commands 4<>/run/work/answers
systemd-run --quiet --unit work-hidden --uid stranger --property PrivateTmp=yes sh -c \
	'cp /usr/bin/sampled /tmp/hidden && exec /tmp/hidden serve - </run/work/commands >/run/work/answers'
read -r _ <&4
rm /tmp/systemd-private-*work-hidden*/tmp/hidden

systemctl start pmud
run_work loop spin 200
record loop pmuctl --json report stacks work-loop.service
record branches pmuctl report branches work-loop.service

echo 'fault 500' >&3
read -r _ <&4
sleep 0.3
systemctl stop work-hidden
record hidden pmuctl --json report memory work-hidden.service

# Each report with an address of the kernel's reads all its symbols, which is slow to emulate.
sed -i 's/=r11$/=r11:u/' /etc/pmud/profiles.d/sampled.conf
pmuctl reload
spawn_worker held
record_full_group beside flexible held 50
record_full_group under-hold flexible held 50 pmuctl hold --
record hold-status pmuctl hold -- pmuctl --json status
run_work after spin 50
record after pmuctl --json report stacks work-after.service
