#!/bin/sh
# Each container takes a known number of page faults, and then sleeps.
readonly secret=correct-horse-battery-staple
readonly work='dd if=/dev/zero of=/dev/null bs=16M count=1 2>/dev/null; touch /done; sleep 9999'

# The root is an initramfs, which cannot be pivoted away from. There is no network to set up.
export DOCKER_RAMDISK=1
insmod /usr/lib/overlay.ko
echo never >/sys/kernel/mm/transparent_hugepage/enabled
[ -e /var/run ] || ln -s /run /var/run
mkdir -p /var/lib/docker /var/lib/containers /var/tmp /run/work/image/bin
mount -t tmpfs -o mode=710 docker /var/lib/docker
mount -t tmpfs -o mode=700 podman /var/lib/containers
printf '[engine]\nno_pivot_root=true\nevents_logger="none"\n' >/etc/containers/containers.conf

cp /usr/bin/busybox /run/work/image/bin
for applet in sh dd sleep touch; do
	ln -s busybox "/run/work/image/bin/$applet"
done
tar -C /run/work/image -cf /run/work/image.tar .

# has_run NAME: its page faults have been counted under that name.
has_run() {
	pmuctl --json read "container:$1" --profile default 2>/dev/null |
		grep -Eq '"page-faults","state":"[a-z]*","value":([4-9][0-9]{3}|[0-9]{5})'
}

is_named() {
	pmuctl --json read "container:$1" 2>/dev/null | grep -q cgroupId
}

# run ENGINE NAME [OPTION]...
run() (
	engine=$1 name=$2
	shift 2
	record "$name-id" "$engine" run --detach --network none --name "$name" --env "PASSWORD=$secret" \
		"$@" localhost/tiny:1 sh -c "$work"
	cat "/run/work/$name-id.err"
	eventually has_run "$name"
	record "$name" pmuctl --json read "container:$name"
	record "$name-by-id" pmuctl --json read "$(cut -c 1-12 "/run/work/$name-id.out")"
)

# start_engine NAME COMMAND...: returns once it is ready.
start_engine() (
	unit=work-$1
	shift
	systemd-run --quiet --unit "$unit" --service-type notify --setenv DOCKER_RAMDISK=1 \
		--property Delegate=yes --property TimeoutStartSec=300 "$@" ||
		{ journalctl --no-pager --unit "$unit" && false; }
)

# start_docker DRIVER
start_docker() {
	start_engine "docker-$1" dockerd --containerd /run/containerd/containerd.sock --bridge none \
		--iptables=false --ip-forward=false --storage-driver overlay2 \
		--exec-opt "native.cgroupdriver=$1"
}

# Reading the symbols of Go's large programs would take minutes under emulation.
sed '/^\[Stacks\]/,$d' /usr/local/lib/pmud/profiles.d/default.conf \
	>/etc/pmud/profiles.d/default.conf
printf '%s\n' '[Match]' 'Container=*-cgroupfs' '[Count]' Events=page-faults \
	>/etc/pmud/profiles.d/chosen.conf
set_daemon RecordInterval=1s
systemctl start pmud
# With the systemd driver, the engines ask for their scopes over D-Bus.
systemctl start dbus

# Under emulation it starts too slowly for dockerd to do that.
start_engine containerd containerd
start_docker cgroupfs
docker import /run/work/image.tar localhost/tiny:1
run docker docker-cgroupfs
docker rename docker-cgroupfs renamed-cgroupfs
eventually is_named renamed-cgroupfs
record docker-renamed pmuctl --json read container:renamed-cgroupfs
record docker-text pmuctl read container:renamed-cgroupfs

record secret-in-docker grep -rl "$secret" /var/lib/docker/containers
docker rm --force renamed-cgroupfs
systemctl stop work-docker-cgroupfs

start_docker systemd
run docker docker-systemd --rm
docker kill docker-systemd

# Podman gives conmon a scope of its own only if it does not see that it runs in a service.
unset INVOCATION_ID
podman import --quiet /run/work/image.tar localhost/tiny:1
run podman podman-cgroupfs --cgroup-manager cgroupfs
run podman podman-systemd --cgroup-manager systemd
podman rename podman-systemd podman-renamed
eventually is_named podman-renamed
record podman-renamed pmuctl --json read container:podman-renamed
record podman-text pmuctl read container:podman-renamed

record everything pmuctl --json read
record status pmuctl --json status
record reader grep -E '^(Uid|CapEff|CapPrm):' "/proc/$(pidof pmud-names)/status"
podman rm --force --time 0 --all
systemctl restart pmud
record history pmuctl --json history 'container:*' --profile default --step 1h
record secret-in-store grep -rl "$secret" /var/lib/pmud
record_unit unit
