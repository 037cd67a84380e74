#!/bin/sh
ln -s /dev/null /etc/pmud/profiles.d/default.conf
systemctl start pmud

# Its grandchild retires 100 million instructions, before and after the given command.
mkfifo /run/work/own.commands /run/work/own.answers
cat >/run/work/job <<'END'
. /opt/vm/library.sh
worker /run/work/own.commands /run/work/own.answers &
work own 100
"$@"
work own 100
kill $!
END

record alone pmuctl --json stat -e r8:u,page-faults -- sh /run/work/job true
record crowded pmuctl --json stat -e "$(copies 12)" -- sh /run/work/job true
record held pmuctl --json stat -e r8:u,page-faults -- sh /run/work/job pmuctl hold -- true

spawn_worker loop
record cgroup pmuctl --json stat -e r8:u work-loop -- sh -c '. ./library.sh; work loop 200'
