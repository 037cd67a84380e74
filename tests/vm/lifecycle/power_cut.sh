#!/bin/sh
# It runs twice, on the same disk. The first run ends when the power is cut.
for module in "$INPUTS"/*.ko; do
	insmod "$module"
done
eventually test -b /dev/vda
mkdir -p /var/lib/pmud
mount -t ext4 /dev/vda /var/lib/pmud
set_daemon RecordInterval=1s
ln -s /dev/null /etc/pmud/profiles.d/default.conf
write_profile busy busy cpu-clock,context-switches
start_pmud

status_has() {
	pmuctl --json status | grep -q "$1"
}

if [ -e /var/lib/pmud/cut ]; then
	record after pmuctl --json history work-busy.service --since 1d --step 1s
	# Only the writer can tell this, once it has opened the store.
	eventually status_has oldestNs
	record status pmuctl --json status
	record mode stat -c '%a %U' /var/lib/pmud /var/lib/pmud/history.db
	stop_pmud
	umount /var/lib/pmud
	return
fi

start_service busy sh -c 'while sleep 0.2; do :; done'
sleep 3
systemctl restart pmud
sleep 2

fsfreeze --freeze /var/lib/pmud
eventually status_has hanging
record frozen pmuctl status
record_read while-frozen busy
fsfreeze --unfreeze /var/lib/pmud
eventually status_has '"recording"'

touch /var/lib/pmud/cut
sync
sleep 4
record before pmuctl --json history work-busy.service --since 1d --step 1s
# For the console to take that.
sleep 1
# A reset that writes nothing back. QEMU ends at it.
echo b >/proc/sysrq-trigger
