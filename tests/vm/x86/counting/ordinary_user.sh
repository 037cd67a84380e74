#!/bin/sh
# No daemon runs. The command retires 40 million instructions on each CPU.
sysctl=/proc/sys/kernel/perf_event_paranoid
before=$(cat $sysctl)
echo 'someone:x:1000:1000::/:/bin/sh' >>/etc/passwd
mkfifo -m 666 /run/work/own.commands /run/work/own.answers
cat >/run/work/job <<'END'
. /opt/vm/library.sh
worker /run/work/own.commands /run/work/own.answers &
work own 40 0
work own 40 1
kill $!
END

for level in -1 1 2 3; do
	echo $level >$sysctl
	record "level$level" su someone -c \
		'pmuctl --json stat --preset basic --preset topdown -- sh /run/work/job'
done
echo "$before" >$sysctl
sed -i '/^someone:/d' /etc/passwd
