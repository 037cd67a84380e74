#!/bin/sh
as() (
	user=$1
	shift
	setpriv --reuid "$user" --regid "$user" --init-groups "$@"
)

systemctl start pmud
systemctl stop pmud
record_unit stopped
record socket stat --format '%F %U:%G %a' /run/pmud/io.pmud
record first-client pmuctl --json status
record_unit activated

record member-read as member pmuctl --json read init.scope
record member-reload as member pmuctl reload
record stranger-read as stranger pmuctl --json read init.scope
