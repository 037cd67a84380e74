#!/bin/sh
# The guest's packages were only unpacked, so dpkg knows of no dependency.
dpkg_does() {
	record "$1" dpkg --force-depends "$2" "$3"
}

record_exporter() {
	record "$1" systemctl show pmud-exporter.service --property ActiveState,MainPID
}

mkdir -p /var/lib/dpkg/info /var/lib/dpkg/updates
touch /var/lib/dpkg/status

# The other scenarios' installation goes, and comes back when this one ends.
dpkg-deb --fsys-tarfile /opt/vm/old.deb | tar -t | sed '/\/$/d; s/\.gz$//' >/run/work/files
tar -C / -cf /run/installed.tar --ignore-failed-read -T /run/work/files 2>/dev/null
trap 'tar -C / -xf /run/installed.tar --keep-directory-symlink; systemctl daemon-reload' EXIT
while read -r file; do rm -f "/$file"; done </run/work/files
rm -r /etc/pmud
systemctl daemon-reload

dpkg_does install --install /opt/vm/old.deb
record start systemctl start pmud
record enabled systemctl is-enabled pmud.service pmud.socket pmud-exporter.service
start_worker loop
work loop 100
record_read before loop
record_unit old

record exporter-unasked systemctl is-active pmud-exporter.service pmud-exporter.socket
systemctl enable --quiet --now pmud-exporter
record_exporter old-exporter

dpkg_does upgrade --install /opt/vm/new.deb
record_exporter new-exporter
work loop 100
record_read after loop
record_unit new

systemctl disable --quiet --now pmud-exporter.service pmud-exporter.socket
dpkg_does reinstall --install /opt/vm/new.deb
record exporter-disabled systemctl is-active pmud-exporter.service pmud-exporter.socket

# Started, and not enabled.
systemctl start pmud-exporter
dpkg_does remove --remove pmud
record running grep -lsx -e pmud -e pmuctl /proc/[0-9]*/comm
record units systemctl list-units --no-legend --state active 'pmud*'
record kept ls /var/lib/pmud
dpkg_does purge --purge pmud
record left find /etc /run/pmud /usr /var/lib/pmud /var/lib/systemd -name '*pmu[dc]*' \
	! -name 'libpmud*' ! -path '/usr/include/*'
