#!/bin/sh
# reload_and_record LABEL
reload_and_record() {
	systemctl reload pmud
	record "$1-status" pmuctl --json status
	record_read "$1" loop
}

systemctl start pmud
start_worker loop
reload_and_record usr

mkdir -p /run/pmud/profiles.d
write_profile default loop r11 /run/pmud/profiles.d
reload_and_record run

write_profile default loop r8
reload_and_record etc

ln -sf /dev/null /etc/pmud/profiles.d/default.conf
reload_and_record masked
